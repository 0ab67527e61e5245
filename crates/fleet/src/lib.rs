//! Drives a procedure over a cluster's nodes, and reaches them over ssh. It needs no node of its own, and no Linux.

mod drive;
mod link;
mod program;
mod ssh;
mod state;
mod wire;

pub use drive::{Fleet, drive};
pub use link::Link;
pub use program::Build;
pub use state::NodeState;
pub use wire::{COMMAND, serve};
