//! `UpgradeConfiguration`. Its switches are optional, so that a flag can tell "not set" from false.

use serde::{Deserialize, Serialize};

use super::{Patches, Timeouts, unset};

/// The settings of the `upgrade` commands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradeConfiguration {
    pub apply: UpgradeApply,
    pub diff: UpgradeDiff,
    pub node: UpgradeNode,
    pub plan: UpgradePlan,
    pub timeouts: Timeouts,
}

/// The settings of `upgrade apply`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradeApply {
    #[serde(skip_serializing_if = "unset")]
    pub kubernetes_version: String,
    #[serde(skip_serializing_if = "unset")]
    pub allow_experimental_upgrades: Option<bool>,
    #[serde(rename = "allowRCUpgrades", skip_serializing_if = "unset")]
    pub allow_rc_upgrades: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub certificate_renewal: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub dry_run: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub etcd_upgrade: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub force_upgrade: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub ignore_preflight_errors: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub patches: Option<Patches>,
    #[serde(skip_serializing_if = "unset")]
    pub print_config: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub skip_phases: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub image_pull_policy: String,
    #[serde(skip_serializing_if = "unset")]
    pub image_pull_serial: Option<bool>,
}

/// The settings of `upgrade diff`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradeDiff {
    #[serde(skip_serializing_if = "unset")]
    pub kubernetes_version: String,
    #[serde(skip_serializing_if = "unset")]
    pub context_lines: i64,
}

/// The settings of `upgrade node`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradeNode {
    #[serde(skip_serializing_if = "unset")]
    pub certificate_renewal: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub dry_run: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub etcd_upgrade: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub ignore_preflight_errors: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub skip_phases: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub patches: Option<Patches>,
    #[serde(skip_serializing_if = "unset")]
    pub image_pull_policy: String,
    #[serde(skip_serializing_if = "unset")]
    pub image_pull_serial: Option<bool>,
}

/// The settings of `upgrade plan`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradePlan {
    #[serde(skip_serializing_if = "unset")]
    pub kubernetes_version: String,
    #[serde(skip_serializing_if = "unset")]
    pub allow_experimental_upgrades: Option<bool>,
    #[serde(rename = "allowRCUpgrades", skip_serializing_if = "unset")]
    pub allow_rc_upgrades: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub dry_run: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub etcd_upgrade: Option<bool>,
    #[serde(skip_serializing_if = "unset")]
    pub ignore_preflight_errors: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub print_config: Option<bool>,
}
