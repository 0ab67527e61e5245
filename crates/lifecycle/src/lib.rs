//! The commands that change a node: phases, planners and the executor.
//!
//! Nothing here prints. A command tells a [`Reporter`] what it does, and ends in an [`Error`] that says why it stopped.

pub mod addons;
pub mod apply;
pub mod drift;
pub mod edits;
mod encryption;
mod error;
mod etcd;
pub mod fleet;
pub mod init;
pub mod input;
pub mod join;
mod journal;
mod json;
pub mod node;
mod observed;
mod parallel;
pub mod phase;
pub mod plan;
pub mod renewal;
mod reporter;
pub mod reset;
#[cfg(test)]
mod samples;
mod settings;
mod state;
mod storage;
pub mod stored;
pub mod tokens;
pub mod upgrade;

pub use error::{Context, Error, Result};
pub use reporter::{Reporter, Silent};
