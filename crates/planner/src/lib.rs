//! From what is observed and what is asked for, to the steps between them.
//!
//! Planning changes nothing, and sees the node only through its `Observed`, so it is tested in memory.

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

pub mod addons;
pub mod checklist;
pub mod cluster;
pub mod departure;
pub mod desired;
pub mod drift;
pub mod edits;
pub mod export;
pub mod host;
pub mod plan;
pub mod procedure;
pub mod refusal;
pub mod rehearsal;
pub mod renewal;
pub mod restore;
pub mod rotation;
pub mod rules;
pub mod storage;
pub mod transfer;
pub mod upgrade;
pub mod versions;
pub mod words;
