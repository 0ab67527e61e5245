//! Everything that is written for the user.

pub mod columns;
pub mod findings;
mod format;
mod jsonpath;
pub mod redact;
mod terminal;

pub use format::{Format, OUTPUT_API};
pub use terminal::Terminal;
