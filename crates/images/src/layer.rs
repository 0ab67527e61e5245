//! Walks a tar stream, plain or compressed, within the limits.

use std::cell::Cell;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use flate2::bufread::MultiGzDecoder;
use tar::{Entries, Entry};

use crate::{Error, limits};

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const UNSUPPORTED: [(&str, &[u8]); 2] = [("xz", b"\xfd7zXZ\0"), ("bzip2", b"BZh91AY")];
const BUFFER_BYTES: usize = 64 << 10;

/// The stream without its compression, and whether it had any. Media types are often wrong, so this goes by content.
pub(crate) fn decompress<'a>(mut stream: impl Read + 'a, what: &str) -> Result<(Box<dyn Read + 'a>, bool), Error> {
    let mut start = Vec::new();
    stream.by_ref().take(8).read_to_end(&mut start).map_err(|error| Error::unreadable(what, &error))?;
    if let Some((format, _)) = UNSUPPORTED.iter().find(|(_, magic)| start.starts_with(magic)) {
        return Err(Error::Unreadable(format!("{what} is compressed with {format}, and only gzip and zstd are read")));
    }
    let (is_gzip, is_zstd) = (start.starts_with(GZIP), start.starts_with(ZSTD));
    let whole = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(stream));
    Ok(match (is_gzip, is_zstd) {
        (true, _) => (Box::new(MultiGzDecoder::new(whole)), true),
        // Its window is limited to 128 MiB, as that of the `zstd` program is.
        (_, true) => (
            Box::new(Decoding(zstd::Decoder::with_buffer(whole).map_err(|error| Error::unreadable(what, &error))?)),
            true,
        ),
        _ => (Box::new(whole), false),
    })
}

/// Tells a decoder's errors apart from the tar reader's, whose messages are not shown.
struct Decoding<R>(R);

impl<R: Read> Read for Decoding<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::Other => io::Error::new(io::ErrorKind::InvalidData, error),
            _ => error,
        })
    }
}

/// How far into a stream the tar reader may go. That reader holds an entry's headers in memory whatever their size,
/// so it is let through one entry at a time.
pub(crate) struct Leash {
    end: Cell<u64>,
    was_reached: Cell<bool>,
}

/// A stream on a [`Leash`].
pub(crate) struct Leashed<'a, R> {
    stream: R,
    position: u64,
    leash: &'a Leash,
}

impl Leash {
    pub(crate) fn new() -> Self {
        Self { end: Cell::new(limits::HEADER_BYTES), was_reached: Cell::new(false) }
    }

    pub(crate) fn archive<R: Read>(&self, stream: R) -> tar::Archive<Leashed<'_, R>> {
        tar::Archive::new(Leashed { stream, position: 0, leash: self })
    }

    /// Shows each entry to `visit`. It refuses a stream longer than `limit` as soon as a header promises that.
    pub(crate) fn walk<'a, R: Read>(
        &self,
        entries: io::Result<Entries<'a, R>>,
        what: &str,
        limit: u64,
        mut visit: impl FnMut(&mut Entry<'a, R>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let fault = |error: io::Error| match error.kind() {
            _ if self.was_reached.get() => {
                Error::Limit(format!("{what} has a header larger than the limit of {} MiB", limits::HEADER_BYTES >> 20))
            }
            // The tar reader's own messages quote raw bytes.
            io::ErrorKind::Other if error.get_ref().is_none_or(|inner| inner.source().is_none()) => {
                Error::Unreadable(format!("{what} is cut short, damaged or not a tar file"))
            }
            _ => Error::unreadable(what, &error),
        };
        for entry in entries.map_err(fault)? {
            let mut entry = entry.map_err(fault)?;
            let is_sparse = entry.header().entry_type().is_gnu_sparse();
            let stored = if is_sparse { entry.header().entry_size().map_err(fault)? } else { entry.size() };
            let end = entry.raw_file_position().saturating_add(stored);
            if end > limit {
                return Err(Error::Limit(format!("{what} unpacks to more than the limit of {} GiB", limit >> 30)));
            }
            self.end.set(end.saturating_add(limits::HEADER_BYTES));
            visit(&mut entry)?;
        }
        Ok(())
    }
}

impl<R: Read> Read for Leashed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position > self.leash.end.get() {
            self.leash.was_reached.set(true);
            return Err(io::ErrorKind::InvalidData.into());
        }
        let count = self.stream.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl<R: Seek> Seek for Leashed<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.stream.seek(to)?;
        Ok(self.position)
    }
}

/// A name in a tar file as an absolute path's parts. `..` cannot lead above the root.
pub(crate) fn clean(name: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in name.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            part => parts.push(part),
        }
    }
    parts
}

/// An entry's name and the target of its link.
pub(crate) fn names<R: Read>(entry: &Entry<'_, R>) -> (String, String) {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    (clean(&text(&entry.path_bytes())).join("/"), text(&entry.link_name_bytes().unwrap_or_default()))
}
