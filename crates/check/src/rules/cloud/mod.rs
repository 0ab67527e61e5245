//! Cloud providers, their config files, and storage plugins.

use crate::Rule;

pub(super) const RULES: &[Rule] = &[];
