//! What is observed, what is stored, and changes as data.
//!
//! Nothing here touches a disk, a socket or the clock. What is read comes through [`files::Files`] and
//! [`probes::Probes`], which the agent gives for a real node and tests give in memory.

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

pub mod backup;
pub mod component;
pub mod departure;
pub mod encryption;
mod error;
pub mod etcd;
pub mod files;
pub mod format;
pub mod incoming;
pub mod journal;
pub mod json;
pub mod kubelet;
pub mod lease;
pub mod node;
pub mod objects;
pub mod observed;
pub mod parallel;
pub mod phase;
pub mod places;
pub mod probes;
pub mod reload;
mod reporter;
pub mod restore;
pub mod retired;
pub mod rotation;
pub mod run;
#[cfg(test)]
mod samples;
pub mod sandbox;
pub mod settings;
pub mod state;
pub mod stored;
pub mod timers;

pub use error::{Context, Error, Result, one_line};
pub use reporter::{Activity, Reporter, Silent};
