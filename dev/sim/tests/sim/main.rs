//! The planner and the executor together, on clusters in memory.

#![allow(clippy::unwrap_used, clippy::panic, reason = "these are tests")]

mod encryption;
mod estate;
mod faults;
mod fixtures;
mod hand_edits;
mod inventory;
mod kubelet;
mod ordering;
mod refusals;
mod reports;
mod restore;
mod rollout;
mod rotation;
mod tokens;
