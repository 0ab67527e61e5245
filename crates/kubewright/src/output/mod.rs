//! Everything that is written for the user.

pub mod findings;
mod terminal;

pub use terminal::Terminal;
