//! The steps on one node that `init`, `join`, `apply` and `upgrade` share.

pub(crate) mod certs;
pub(crate) mod dry_run;
mod files;
pub mod identity;
pub mod images;
pub(crate) mod kubelet;
pub(crate) mod manifests;
pub(crate) mod mark;
pub(crate) mod object;
pub mod preflight;
pub(crate) mod rules;
pub(crate) mod static_pod;
pub(crate) mod watch;

pub(crate) use files::Files;
