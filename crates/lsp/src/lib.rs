//! The editor's view of the rules and the catalogue.
//!
//! [`serve`] is the language server. Its findings and repairs are those of a [`Checker`], so they are `check`'s own.
//! Completion and hover must work on text that is not YAML yet, so they stand on an `outline` of it, and ask the
//! `vocabulary` what may be written there. [`json_schema`] prints that same vocabulary.

mod actions;
mod completion;
mod cursor;
mod hover;
mod outline;
mod schema;
mod server;
mod version;
mod vocabulary;

pub use schema::json_schema;
pub use server::{Checker, Ending, TransportError, serve};
