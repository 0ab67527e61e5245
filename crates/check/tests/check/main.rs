//! The rules, tried on their fixtures.

mod fixtures;
