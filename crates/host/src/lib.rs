//! The outside systems of a node, one module each, with no decisions.
//!
//! Every call is synchronous and bounded in time and size. Clients are cheap to clone, and threads may share them.

mod conversions;
pub mod cri;
pub mod disk;
pub mod etcd;
mod grpc;
pub mod http;
pub mod kube;
pub mod poll;
pub mod process;
mod runtime;
pub mod system;
pub mod systemd;

/// The innermost cause of an error. Network libraries wrap it in layers that tell a user nothing.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
