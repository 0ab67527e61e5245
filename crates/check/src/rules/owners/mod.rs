//! Settings that two parties each take to be theirs.

mod addon_skipped_by_one;
mod cluster_api_setting_differs;
mod init_and_join_differ;
mod join_cannot_follow_init;
mod skip_annotation_unread;
mod version_skew;

use crate::{Addon, Rule};

pub(super) const RULES: &[Rule] = &[
    addon_skipped_by_one::RULE,
    skip_annotation_unread::RULE,
    init_and_join_differ::RULE,
    join_cannot_follow_init::RULE,
    cluster_api_setting_differs::RULE,
    version_skew::RULE,
];

/// The annotation that makes Cluster API leave an addon alone.
fn skip_annotation(addon: Addon) -> String {
    format!("controlplane.cluster.x-k8s.io/skip-{}", addon.name())
}
