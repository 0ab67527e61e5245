//! Content that was asked for by its digest.

use std::io::{self, Read};

use aws_lc_rs::digest::{Context, SHA256, SHA384, SHA512};

use crate::Error;

/// A stream that ends in an error unless it held what its digest says.
pub(super) struct Verified<R> {
    stream: R,
    hash: Context,
    expected: String,
}

impl<R> Verified<R> {
    pub(super) fn new(stream: R, digest: &str) -> Result<Self, Error> {
        let (algorithm, expected) = match digest.split_once(':') {
            Some(("sha256", hash)) => (&SHA256, hash),
            Some(("sha384", hash)) => (&SHA384, hash),
            Some(("sha512", hash)) => (&SHA512, hash),
            _ => return Err(Error::Unreadable(format!("no runtime can verify the digest {digest}"))),
        };
        Ok(Self { stream, hash: Context::new(algorithm), expected: expected.to_lowercase() })
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.hash.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() && hex::encode(self.hash.clone().finish()) != self.expected {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "what the registry sent does not match its digest"));
        }
        Ok(count)
    }
}
