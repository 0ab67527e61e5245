//! Reads messages from a stream.
//!
//! `lsp-server`'s own reader allocates whatever length a header claims, and gives up on a message that is not JSON
//! with an error that quotes it, secrets and all.

use std::io::{self, BufRead, Read};

use lsp_server::Message;

const LONGEST_HEADER: u64 = 8 << 10;

/// Room for the largest file that is checked, with every byte escaped.
const LONGEST_MESSAGE: u64 = 128 << 20;

/// Why no more messages can be read or written.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error("standard input is not the Language Server Protocol; this command is for an editor to start")]
    NotTheProtocol,
    #[error("the connection to the editor broke")]
    Broken(#[from] io::Error),
}

pub(super) enum Received {
    Message(Message),
    /// It was passed over, and the next can be read.
    Unreadable,
}

/// The next message, or `None` at the end of the stream.
pub(super) fn read(input: &mut impl BufRead) -> Result<Option<Received>, TransportError> {
    let Some(length) = content_length(input)? else { return Ok(None) };
    let mut body = input.take(length);
    if length > LONGEST_MESSAGE {
        io::copy(&mut body, &mut io::sink())?;
        return Ok(Some(Received::Unreadable));
    }
    let mut bytes = Vec::new();
    body.read_to_end(&mut bytes)?;
    Ok(Some(serde_json::from_str(&String::from_utf8_lossy(&bytes)).map_or(Received::Unreadable, Received::Message)))
}

fn content_length(input: &mut impl BufRead) -> Result<Option<u64>, TransportError> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if input.take(LONGEST_HEADER).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line);
        match line.trim().split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => length = value.trim().parse().ok(),
            Some(_) => {}
            None => return length.filter(|_| line.trim().is_empty()).map(Some).ok_or(TransportError::NotTheProtocol),
        }
    }
}
