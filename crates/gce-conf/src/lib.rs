//! Reads `gce.conf`, the cloud config of Kubernetes' GCE provider.
//!
//! `gcfg` is the file's syntax. [`GceConf`] is what the provider takes from it, with all that it drops silently.

mod gcfg;
mod settings;

pub use gcfg::{Error, Token};
pub use settings::{DropReason, Dropped, GceConf, MAX_FILE_BYTES};
