//! What kubewright remembers about each node.

mod format;

pub use format::FormatError;
pub(crate) use format::from_versioned;
