//! kubeadm's configuration: API versions, defaults and validation.
//!
//! Whatever version a file is written in, it is read into one model, which has the shape of v1beta4.

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod doc;
mod duration;
pub mod inventory;
mod model;
pub mod net;
mod placeholder;
mod read;
pub mod rule;
pub mod shape;
mod validate;
mod version;
mod write;

pub use doc::{ApiVersion, Doc, Documents, Kind};
pub use duration::{Duration, DurationError};
pub use model::*;
pub use placeholder::has_placeholder;
pub use read::{
    FLAG_FIELDS, Reader, Reading, duplicate_keys, flag_map_to_list, is_kubeadm_document, read, reshape_flags,
    schema_near, syntax_error,
};
pub use validate::validate;
pub use version::{WantedVersion, written_version};
pub use write::{stored_api, to_versioned};
