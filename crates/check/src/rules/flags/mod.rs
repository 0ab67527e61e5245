//! Flags and feature gates that a component refuses or ignores.

use crate::Rule;

pub(super) const RULES: &[Rule] = &[];
