//! Input that is refused or never read.

pub(crate) mod foreign_document;
pub(crate) mod kind_patch_ignored;
pub(crate) mod lookalike_character;
mod reading;

use crate::Rule;

pub(super) const RULES: &[Rule] = &[
    reading::YAML_SYNTAX,
    lookalike_character::RULE,
    reading::DUPLICATE_KEY,
    reading::UNKNOWN_FIELD,
    reading::WRONG_TYPE,
    reading::INVALID_VALUE,
    reading::API_VERSION,
    reading::DUPLICATE_DOCUMENT,
    foreign_document::RULE,
    kind_patch_ignored::RULE,
];
