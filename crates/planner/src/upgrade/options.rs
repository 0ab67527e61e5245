//! What an upgrade was asked to do: its flags, laid over the UpgradeConfiguration.

use kubewright_catalog::Version;
use kubewright_config::{Doc, Patches, UpgradeConfiguration, WantedVersion};
use kubewright_model::phase::{Phase, Selection};
use kubewright_model::{Context, Error, Result};

use super::{APPLY_PHASES, NODE_PHASES};
use crate::desired::{Part, Scope, Terms, Unstable, Waits};

/// Gives the version that a label such as `stable-1.34` stands for.
pub type Resolver<'a> = dyn Fn(&str) -> Result<Version> + 'a;

/// One node's upgrade.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// With no version, the cluster's stored one is meant, or the node's own if that is newer.
    pub terms: Terms,
    pub dry_run: bool,
    pub print_config: bool,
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
        let mut parts =
            parts(selection, APPLY_PHASES, &apply.skip_phases, apply.certificate_renewal, apply.etcd_upgrade)?;
        parts.push(Part::ClusterChecks);
        let stores = [Part::UploadCluster, Part::UploadKubelet].iter().any(|part| parts.contains(part));
        let terms = Terms {
            version,
            parts,
            scope: if stores { Scope::Cluster } else { Scope::ThisNode },
            unstable: unstable(apply.allow_experimental_upgrades, apply.allow_rc_upgrades),
            force: apply.force_upgrade == Some(true),
            patches: folder(apply.patches.as_ref()),
            ignored: apply.ignore_preflight_errors.clone(),
            pull_policy: apply.image_pull_policy.clone(),
            pull_serial: apply.image_pull_serial,
            ..common(config)
        };
        Ok(Self { terms, dry_run: apply.dry_run == Some(true), print_config: apply.print_config == Some(true) })
    }

    /// Those of `upgrade node`. Its version was accepted when it was stored.
    pub fn of_node(config: &Doc<UpgradeConfiguration>, selection: &Selection) -> Result<Self> {
        let node = &config.node;
        let terms = Terms {
            parts: parts(selection, NODE_PHASES, &node.skip_phases, node.certificate_renewal, node.etcd_upgrade)?,
            unstable: unstable(Some(true), None),
            force: true,
            patches: folder(node.patches.as_ref()),
            ignored: node.ignore_preflight_errors.clone(),
            pull_policy: node.image_pull_policy.clone(),
            pull_serial: node.image_pull_serial,
            ..common(config)
        };
        Ok(Self { terms, dry_run: node.dry_run == Some(true), print_config: false })
    }

    /// Those of `upgrade plan`.
    pub fn of_plan(config: &Doc<UpgradeConfiguration>, resolve: &Resolver<'_>) -> Result<Self> {
        let plan = &config.plan;
        let mut parts =
            vec![Part::Preflight, Part::ClusterChecks, Part::ControlPlane, Part::KubeletConfig, Part::CoreDns];
        parts.extend((plan.etcd_upgrade != Some(false)).then_some(Part::Etcd));
        let terms = Terms {
            version: version(&plan.kubernetes_version, resolve)?,
            parts,
            unstable: unstable(plan.allow_experimental_upgrades, plan.allow_rc_upgrades),
            ignored: plan.ignore_preflight_errors.clone(),
            ..common(config)
        };
        Ok(Self { terms, dry_run: true, print_config: plan.print_config == Some(true) })
    }

    /// Those of `upgrade diff`.
    pub fn of_diff(config: &Doc<UpgradeConfiguration>, resolve: &Resolver<'_>) -> Result<Self> {
        let (version, parts) =
            (version(&config.diff.kubernetes_version, resolve)?, vec![Part::ControlPlane, Part::Etcd]);
        Ok(Self { terms: Terms { version, parts, ..common(config) }, dry_run: true, print_config: false })
    }
}

fn folder(patches: Option<&Patches>) -> Option<String> {
    patches.map(|patches| patches.directory.clone()).filter(|folder| !folder.is_empty())
}

fn common(config: &Doc<UpgradeConfiguration>) -> Terms {
    let written = |name: &str, value| config.is_written(format!("timeouts.{name}").as_str()).then_some(value);
    let waits = Waits {
        startup: written("controlPlaneComponentHealthCheck", config.timeouts.control_plane_component_health_check),
        pod: written("upgradeManifests", config.timeouts.upgrade_manifests),
    };
    Terms { waits, scope: Scope::ThisNode, ..Terms::default() }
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

/// The chosen phases, and the parts that have no phase of their own.
fn parts(
    selection: &Selection,
    phases: &[Phase<Part>],
    skipped: &[String],
    renews: Option<bool>,
    upgrades_etcd: Option<bool>,
) -> Result<Vec<Part>> {
    let mut parts: Vec<_> = selection.of(phases, skipped)?.iter().map(|(_, part)| part).collect();
    let needs_rights = [Part::ControlPlane, Part::BootstrapToken].iter().any(|part| parts.contains(part));
    parts.push(Part::Backup);
    parts.extend(needs_rights.then_some(Part::Rights));
    parts.extend((renews != Some(false)).then_some(Part::Renewal));
    parts.extend((upgrades_etcd != Some(false)).then_some(Part::Etcd));
    Ok(parts)
}

fn unstable(experimental: Option<bool>, release_candidates: Option<bool>) -> Unstable {
    Unstable { experimental: experimental == Some(true), release_candidates: release_candidates == Some(true) }
}
