//! What an upgrade was asked to do: its flags, laid over the UpgradeConfiguration.

use kubewright_catalog::Version;
use kubewright_config::{Doc, Patches, UpgradeConfiguration, WantedVersion};
use kubewright_model::phase::{Phase, Selection};
use kubewright_model::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::{APPLY_PHASES, NODE_PHASES, Part, Unstable};
use crate::plan::Waits;

/// Gives the version that a label such as `stable-1.34` stands for.
pub type Resolver<'a> = dyn Fn(&str) -> Result<Version> + 'a;

/// One node's upgrade.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// With none, the cluster's stored version, or the node's own if that is newer.
    pub version: Option<Version>,
    pub parts: Vec<Part>,
    pub unstable: Unstable,
    /// The checks of the whole cluster are run, as they are once, before the first node.
    pub checks_cluster: bool,
    pub force: bool,
    pub dry_run: bool,
    pub print_config: bool,
    pub renews_certificates: bool,
    pub upgrades_etcd: bool,
    pub patches: Option<String>,
    pub drop_hand_edits: bool,
    pub ignored: Vec<String>,
    pub pull_policy: String,
    pub pull_serial: Option<bool>,
    #[serde(default)]
    pub waits: Waits,
    /// The program was run through a link named `kubeadm`.
    pub as_kubeadm: bool,
}

impl Options {
    /// Those of `upgrade apply`.
    pub fn of_apply(config: &Doc<UpgradeConfiguration>, selection: &Selection, resolve: &Resolver<'_>) -> Result<Self> {
        let apply = &config.apply;
        let version = version(&apply.kubernetes_version, resolve)?;
        // The later phases, run alone, may follow the version that is stored.
        let follows_cluster =
            selection.only.as_deref().is_some_and(|only| !["preflight", "control-plane"].contains(&only));
        if version.is_none() && !follows_cluster {
            return Err(Error::with_help(
                "missing one or more required arguments. Required arguments: [version]",
                "`upgrade plan` lists the versions",
            ));
        }
        Ok(Self {
            version,
            parts: parts(selection, APPLY_PHASES, &apply.skip_phases)?,
            unstable: unstable(apply.allow_experimental_upgrades, apply.allow_rc_upgrades),
            checks_cluster: true,
            force: apply.force_upgrade == Some(true),
            dry_run: apply.dry_run == Some(true),
            print_config: apply.print_config == Some(true),
            renews_certificates: apply.certificate_renewal != Some(false),
            upgrades_etcd: apply.etcd_upgrade != Some(false),
            patches: folder(apply.patches.as_ref()),
            ignored: apply.ignore_preflight_errors.clone(),
            pull_policy: apply.image_pull_policy.clone(),
            pull_serial: apply.image_pull_serial,
            waits: waits(config),
            ..Self::default()
        })
    }

    /// Those of `upgrade node`. Its version was accepted when it was stored.
    pub fn of_node(config: &Doc<UpgradeConfiguration>, selection: &Selection) -> Result<Self> {
        let node = &config.node;
        Ok(Self {
            parts: parts(selection, NODE_PHASES, &node.skip_phases)?,
            unstable: unstable(Some(true), None),
            force: true,
            dry_run: node.dry_run == Some(true),
            renews_certificates: node.certificate_renewal != Some(false),
            upgrades_etcd: node.etcd_upgrade != Some(false),
            patches: folder(node.patches.as_ref()),
            ignored: node.ignore_preflight_errors.clone(),
            pull_policy: node.image_pull_policy.clone(),
            pull_serial: node.image_pull_serial,
            waits: waits(config),
            ..Self::default()
        })
    }

    /// Those of `upgrade plan`.
    pub fn of_plan(config: &Doc<UpgradeConfiguration>, resolve: &Resolver<'_>) -> Result<Self> {
        let plan = &config.plan;
        Ok(Self {
            version: version(&plan.kubernetes_version, resolve)?,
            unstable: unstable(plan.allow_experimental_upgrades, plan.allow_rc_upgrades),
            parts: vec![Part::Preflight, Part::ControlPlane, Part::KubeletConfig, Part::CoreDns],
            checks_cluster: true,
            print_config: plan.print_config == Some(true),
            upgrades_etcd: plan.etcd_upgrade != Some(false),
            ignored: plan.ignore_preflight_errors.clone(),
            ..Self::default()
        })
    }

    /// Those of `upgrade diff`.
    pub fn of_diff(config: &Doc<UpgradeConfiguration>, resolve: &Resolver<'_>) -> Result<Self> {
        let version = version(&config.diff.kubernetes_version, resolve)?;
        Ok(Self {
            version,
            parts: vec![Part::ControlPlane],
            upgrades_etcd: true,
            waits: waits(config),
            ..Self::default()
        })
    }

    /// The same upgrade, for a node that comes after the one that stores the config.
    pub fn for_later_node(&self) -> Self {
        let has_phase = |part: &Part| NODE_PHASES.iter().any(|phase| phase.step == Some(*part));
        Self {
            parts: self.parts.iter().copied().filter(has_phase).collect(),
            checks_cluster: false,
            print_config: false,
            ..self.clone()
        }
    }

    /// Whether that phase runs.
    pub fn has(&self, part: Part) -> bool {
        self.parts.contains(&part)
    }
}

fn folder(patches: Option<&Patches>) -> Option<String> {
    patches.map(|patches| patches.directory.clone()).filter(|folder| !folder.is_empty())
}

fn waits(config: &Doc<UpgradeConfiguration>) -> Waits {
    let timeouts = &config.timeouts;
    Waits {
        startup: config
            .is_written("timeouts.controlPlaneComponentHealthCheck")
            .then_some(timeouts.control_plane_component_health_check),
        pod: config.is_written("timeouts.upgradeManifests").then_some(timeouts.upgrade_manifests),
    }
}

fn version(text: &str, resolve: &Resolver<'_>) -> Result<Option<Version>> {
    if text.is_empty() {
        return Ok(None);
    }
    match text
        .parse()
        .ok()
        .context(format!("`{text}` is neither a version such as v1.34.3 nor a label such as stable-1.34"))?
    {
        WantedVersion::Exact(version) => Ok(Some(version)),
        WantedVersion::Label(label) => resolve(&label).map(Some),
    }
}

fn parts(selection: &Selection, phases: &[Phase<Part>], skipped: &[String]) -> Result<Vec<Part>> {
    Ok(selection.of(phases, skipped)?.iter().map(|(_, part)| part).collect())
}

fn unstable(experimental: Option<bool>, release_candidates: Option<bool>) -> Unstable {
    Unstable { experimental: experimental == Some(true), release_candidates: release_candidates == Some(true) }
}
