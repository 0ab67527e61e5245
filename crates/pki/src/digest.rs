use std::io::{self, Read, Write};

use aws_lc_rs::digest::{Context, Digest, SHA256};

/// The SHA-256 of `data`, written `sha256:HEX`.
pub fn digest(data: &[u8]) -> String {
    written(aws_lc_rs::digest::digest(&SHA256, data))
}

/// Copies a stream of any length, and gives its [`digest`].
pub fn copy_with_digest(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<String> {
    let mut from = Digesting::new(from);
    io::copy(&mut from, to).map(|_| from.finish().0)
}

fn written(digest: Digest) -> String {
    format!("sha256:{}", hex::encode(digest))
}

/// A stream that keeps the [`digest`] of what has been read from it.
pub struct Digesting<R> {
    stream: R,
    context: Context,
    count: u64,
}

impl<R: Read> Digesting<R> {
    pub fn new(stream: R) -> Self {
        Self { stream, context: Context::new(&SHA256), count: 0 }
    }

    /// The digest, and the number of bytes.
    pub fn finish(self) -> (String, u64) {
        (written(self.context.finish()), self.count)
    }
}

impl<R: Read> Read for Digesting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.context.update(buffer.get(..count).unwrap_or_default());
        self.count += count as u64;
        Ok(count)
    }
}
