//! Files that a flag names and that the component will refuse.

use crate::Rule;

pub(super) const RULES: &[Rule] = &[];
