//! Runs a change through the journal, forwards and backwards, on any [`Machine`].

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod machine;
pub mod restore;
mod run;
#[cfg(test)]
mod tests;

pub use machine::{Event, Machine};
pub use run::{Executor, Failed, Recovered, Undone};
