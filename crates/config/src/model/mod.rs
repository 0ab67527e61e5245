//! kubeadm's documents as plain data.
//!
//! Fields have kubeadm's names and meanings. `Default` gives kubeadm's static defaults, and an empty string means
//! "not set", as it does in Go. Serialising leaves out what kubeadm leaves out.

mod cluster;
mod common;
mod init;
mod join;
mod reset;
mod timeouts;
mod upgrade;

pub use cluster::*;
pub use common::*;
pub use init::*;
pub use join::*;
pub use reset::*;
pub use timeouts::*;
pub use upgrade::*;

/// Go's `omitempty`.
pub(crate) fn unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
