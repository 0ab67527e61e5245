//! Looks inside container images, in archives and registries.
//!
//! Layers are streamed and only their file names are kept, so nothing is unpacked to disk. [`limits`] bounds the rest.

mod archive;
mod error;
mod inspector;
mod layer;
pub mod limits;
mod manifest;
mod memo;
mod platform;
mod reference;
mod registry;
mod tree;

pub use error::Error;
pub use inspector::Inspector;
pub use platform::Platform;
pub use registry::{Access, AuthConfig};
pub use tree::Tree;
