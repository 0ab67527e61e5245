//! The commands that change a node: phases, planners and the executor.
//!
//! Nothing here prints. A command tells a [`Reporter`] what it does, and ends in an [`Error`] that says why it stopped.

mod error;
pub mod input;
pub mod phase;
mod reporter;

pub use error::{Context, Error, Result};
pub use reporter::{Reporter, Silent};
