//! The real node: observing it, and carrying plans out on it.
//!
//! Nothing here prints. A command tells a `Reporter` what it does, and ends in an `Error` that says why it stopped.

pub mod access;
pub mod addons;
pub mod apply;
pub mod backup;
pub mod disk;
pub mod etcd;
pub mod input;
pub mod known_nodes;
pub mod lease;
pub mod local;
pub mod node;
pub mod probes;
pub mod program;
pub mod records;
mod rehearsal;
pub mod renewal;
pub mod restore;
pub mod rollout;
pub mod rotation;
pub mod sandbox;
pub mod upgrade;
pub mod upkeep;
pub mod upload;
