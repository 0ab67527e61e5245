//! Paths that a component cannot see, find or write.

use crate::Rule;

pub(super) const RULES: &[Rule] = &[];
