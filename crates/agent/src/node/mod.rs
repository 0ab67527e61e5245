//! The steps on one node that `init`, `join`, `apply` and `upgrade` share.

pub mod certs;
pub mod dry_run;
mod files;
pub mod identity;
pub mod images;
pub mod kubelet;
pub mod manifests;
pub mod mark;
pub mod preflight;
pub mod static_pod;
pub mod watch;

pub use files::Files;
