//! Settings that two parties each take to be theirs.

use crate::Rule;

pub(super) const RULES: &[Rule] = &[];
