//! Findings, for people and for programs.

mod human;
mod redact;

pub use human::human;
