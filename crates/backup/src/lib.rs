//! The backup archive, and the places that keep it. It needs no node, so an operator's machine has it too.

pub mod archive;
mod folder;
mod keys;
mod s3;
mod store;
#[cfg(test)]
mod tests;

pub use folder::Partial;
pub use keys::{Identity, Recipients, Sealed, opened};
pub use store::Store;
