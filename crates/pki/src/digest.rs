use std::io::{self, Read, Write};

use aws_lc_rs::digest::{Context, Digest, SHA256};

/// The SHA-256 of `data`, written `sha256:HEX`.
pub fn digest(data: &[u8]) -> String {
    written(aws_lc_rs::digest::digest(&SHA256, data))
}

/// Copies a stream of any length, and gives its [`digest`].
pub fn copy_with_digest(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<String> {
    let mut tee = Tee(Context::new(&SHA256), to);
    io::copy(from, &mut tee)?;
    Ok(written(tee.0.finish()))
}

fn written(digest: Digest) -> String {
    format!("sha256:{}", hex::encode(digest))
}

struct Tee<'a>(Context, &'a mut dyn Write);

impl Write for Tee<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        self.1.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
