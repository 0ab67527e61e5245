//! Cloud providers, their config files, storage plugins, and what images hold.

mod cloud_allocator_unavailable;
mod cloud_config_ignored;
mod cloud_config_not_shared;
mod cloud_provider_mismatch;
mod cloud_provider_unavailable;
mod gce_conf;
mod image_missing;
mod program_missing;
mod programs;
mod providers;
mod storage_plugin_needs_flag;
mod storage_plugin_redirected;
mod storage_plugin_removed;
mod volumes;

use crate::Rule;

pub(super) const RULES: &[Rule] = &[
    cloud_provider_unavailable::RULE,
    cloud_provider_mismatch::RULE,
    cloud_allocator_unavailable::RULE,
    cloud_config_not_shared::RULE,
    cloud_config_ignored::RULE,
    gce_conf::RULE,
    storage_plugin_removed::RULE,
    storage_plugin_redirected::RULE,
    storage_plugin_needs_flag::RULE,
    program_missing::RULE,
    image_missing::RULE,
];
