//! The rules, tried on their fixtures.

mod fixtures;
#[cfg(test)]
mod help;
#[cfg(test)]
mod patches;
