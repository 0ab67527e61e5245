//! Input that is refused or never read.

mod cluster_api_refuses;
mod deprecated_setting;
mod document_ignored;
mod field_too_new;
pub(crate) mod file_form;
pub(crate) mod foreign_document;
pub(crate) mod kind_patch_ignored;
pub(crate) mod lookalike_character;
mod node_cannot_register;
pub(crate) mod past_limit;
pub(crate) mod patch_ignored;
mod preflight_name;
pub(crate) mod quoted_value;
mod reading;
mod refused_later;
mod section_ignored;
mod setting_unused;
mod shared_document_ignored;
mod unknown_phase;

use crate::Rule;
use crate::silence::faults;

pub(super) const RULES: &[Rule] = &[
    reading::YAML_SYNTAX,
    lookalike_character::RULE,
    quoted_value::RULE,
    reading::DUPLICATE_KEY,
    reading::UNKNOWN_FIELD,
    reading::WRONG_TYPE,
    reading::INVALID_VALUE,
    reading::API_VERSION,
    reading::DUPLICATE_DOCUMENT,
    reading::INVENTORY,
    foreign_document::RULE,
    kind_patch_ignored::RULE,
    file_form::RULE,
    document_ignored::RULE,
    shared_document_ignored::RULE,
    section_ignored::RULE,
    unknown_phase::RULE,
    preflight_name::RULE,
    cluster_api_refuses::RULE,
    setting_unused::RULE,
    deprecated_setting::RULE,
    patch_ignored::RULE,
    past_limit::RULE,
    field_too_new::RULE,
    node_cannot_register::RULE,
    refused_later::RULE,
    faults::BAD_SUPPRESSION,
    faults::UNUSED_SUPPRESSION,
];
