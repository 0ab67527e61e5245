//! Turns a configuration into the files and objects that should exist.

mod disk;
pub mod paths;

pub use disk::{Disk, Entry, UnknownDisk, resolve};
