//! Paths that a component cannot see, find or write.

mod bad_patch;
mod invalid_volume;
mod log_cannot_rotate;
mod needs;
mod output_lost;
mod patch_breaks_target;
mod path_missing;
mod path_needs_folder;
mod path_not_mounted;
mod path_read_only;
mod volume_clash;
mod volume_replaces_default;
mod volumes;
mod wrong_path_type;

use crate::Rule;

pub(super) const RULES: &[Rule] = &[
    path_not_mounted::RULE,
    path_missing::RULE,
    path_read_only::RULE,
    output_lost::RULE,
    path_needs_folder::RULE,
    log_cannot_rotate::RULE,
    wrong_path_type::RULE,
    invalid_volume::RULE,
    volume_clash::RULE,
    volume_replaces_default::RULE,
    bad_patch::RULE,
    patch_breaks_target::RULE,
];
