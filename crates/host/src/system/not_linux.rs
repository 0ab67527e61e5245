//! Takes the place of `linux.rs` on an operator's machine, which is never a node.

use std::io;
use std::path::Path;

use super::{Result, failed};

pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(crate) fn listener(_: &str) -> Option<u32> {
    None
}

pub fn unmount(path: impl AsRef<Path>, _: &[impl AsRef<str>]) -> Result<()> {
    Err(failed(format!("unmount {}", path.as_ref().display()))(io::Error::from(io::ErrorKind::Unsupported)))
}
