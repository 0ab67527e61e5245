//! Making a machine a node, and unmaking it: `init`, `join`, `reset` and bootstrap tokens.

pub mod init;
pub mod join;
pub mod reset;
pub mod tokens;
