//! Takes the place of `confine.rs` on an operator's machine, which is never a node.

use std::io;
use std::path::Path;

pub fn mount_new(_: &str, at: &Path, _: &str) -> io::Result<()> {
    make_read_only(at)
}

pub fn bind(_: &Path, at: &Path) -> io::Result<()> {
    make_read_only(at)
}

pub fn enter(root: &Path, _: u32, _: &[u32]) -> io::Result<()> {
    make_read_only(root)
}

pub fn make_read_only(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
