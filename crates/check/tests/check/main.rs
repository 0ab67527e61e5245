//! The rules, tried on their fixtures.

mod fixtures;
#[cfg(test)]
mod patches;
