//! `certs renew`: writes renewed certificates, and sees them in use.

mod kubelet_client;
mod readers;
mod session;

pub use session::{Effect, Session};
