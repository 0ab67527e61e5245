//! What an upgrade was asked to do: its phases, and its flags laid over the UpgradeConfiguration.

use kubewright_catalog::Version;
use kubewright_config::{Doc, Kind, Timeouts, UpgradeConfiguration, WantedVersion};
use kubewright_finding::Finding;
use serde::{Deserialize, Serialize};

use super::Unstable;
use crate::input::{Input, resolve_label};
use crate::phase::{Phase, Selection};
use crate::plan::Waits;
use crate::{Context, Error, Reporter, Result};

/// What one phase does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    Preflight,
    ControlPlane,
    UploadCluster,
    UploadKubelet,
    KubeletConfig,
    BootstrapToken,
    CoreDns,
    KubeProxy,
    PostUpgrade,
}

const PREFLIGHT: Phase<Part> = Phase::new("preflight", "Check the cluster and pull the images", Part::Preflight);
const CONTROL_PLANE: Phase<Part> =
    Phase::new("control-plane", "Back up etcd, renew certificates and replace the static Pods", Part::ControlPlane);
const KUBELET_CONFIG: Phase<Part> =
    Phase::new("kubelet-config", "Update this node's kubelet config", Part::KubeletConfig);
const ADDON: Phase<Part> = Phase::group("addon", "Upgrade kubeadm's own addons, once every control plane is upgraded");
const COREDNS: Phase<Part> = Phase::new("addon/coredns", "Upgrade CoreDNS", Part::CoreDns);
const KUBE_PROXY: Phase<Part> = Phase::new("addon/kube-proxy", "Upgrade kube-proxy", Part::KubeProxy);
const POST_UPGRADE: Phase<Part> =
    Phase::new("post-upgrade", "List the nodes that need a new kubelet", Part::PostUpgrade);

/// The phases of `upgrade apply`. Those that are chosen make one change, which succeeds or is undone as a whole.
pub const APPLY_PHASES: &[Phase<Part>] = &[
    PREFLIGHT,
    CONTROL_PLANE,
    Phase::group("upload-config", "Store the new configs in the cluster"),
    Phase::new("upload-config/kubeadm", "Store the ClusterConfiguration", Part::UploadCluster),
    Phase::new("upload-config/kubelet", "Store the KubeletConfiguration", Part::UploadKubelet),
    KUBELET_CONFIG,
    Phase::new("bootstrap-token", "Create the missing rights of bootstrap tokens", Part::BootstrapToken),
    ADDON,
    COREDNS,
    KUBE_PROXY,
    POST_UPGRADE,
];

/// The phases of `upgrade node`.
pub const NODE_PHASES: &[Phase<Part>] =
    &[PREFLIGHT, CONTROL_PLANE, KUBELET_CONFIG, ADDON, COREDNS, KUBE_PROXY, POST_UPGRADE];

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
    pub fn of_apply(
        config: &Doc<UpgradeConfiguration>,
        selection: &Selection,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        let apply = &config.apply;
        let version = version(&apply.kubernetes_version, reporter)?;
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
            patches: apply
                .patches
                .as_ref()
                .map(|patches| patches.directory.clone())
                .filter(|folder| !folder.is_empty()),
            ignored: apply.ignore_preflight_errors.clone(),
            pull_policy: apply.image_pull_policy.clone(),
            pull_serial: apply.image_pull_serial,
            waits: waits(config),
            as_kubeadm: false,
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
            patches: node.patches.as_ref().map(|patches| patches.directory.clone()).filter(|folder| !folder.is_empty()),
            ignored: node.ignore_preflight_errors.clone(),
            pull_policy: node.image_pull_policy.clone(),
            pull_serial: node.image_pull_serial,
            waits: waits(config),
            ..Self::default()
        })
    }

    /// Those of `upgrade plan`.
    pub fn of_plan(config: &Doc<UpgradeConfiguration>, reporter: &dyn Reporter) -> Result<Self> {
        let plan = &config.plan;
        Ok(Self {
            version: version(&plan.kubernetes_version, reporter)?,
            unstable: unstable(plan.allow_experimental_upgrades, plan.allow_rc_upgrades),
            parts: vec![Part::Preflight, Part::ControlPlane, Part::KubeletConfig],
            checks_cluster: true,
            print_config: plan.print_config == Some(true),
            upgrades_etcd: plan.etcd_upgrade != Some(false),
            ignored: plan.ignore_preflight_errors.clone(),
            ..Self::default()
        })
    }

    /// Those of `upgrade diff`.
    pub fn of_diff(config: &Doc<UpgradeConfiguration>, reporter: &dyn Reporter) -> Result<Self> {
        let version = version(&config.diff.kubernetes_version, reporter)?;
        Ok(Self {
            version,
            parts: vec![Part::ControlPlane],
            upgrades_etcd: true,
            waits: waits(config),
            ..Self::default()
        })
    }

    /// The same upgrade, for a node that comes after the one that stores the config.
    pub(crate) fn for_later_node(&self) -> Self {
        let has_phase =
            |part: &Part| NODE_PHASES.iter().any(|phase| phase.step == Some(*part)) && *part != Part::PostUpgrade;
        Self {
            parts: self.parts.iter().copied().filter(has_phase).collect(),
            checks_cluster: false,
            print_config: false,
            ..self.clone()
        }
    }

    pub(super) fn has(&self, part: Part) -> bool {
        self.parts.contains(&part)
    }
}

/// The UpgradeConfiguration of a file with the flags laid over it. Other documents are reported, and not used.
pub fn read_config(
    input: &Input,
    ignored: &[String],
    as_kubeadm: bool,
    reporter: &dyn Reporter,
) -> Result<Doc<UpgradeConfiguration>> {
    let catalog = kubewright_catalog::Catalog::current();
    let reading = input.only(Kind::Upgrade).read(catalog.release(kubewright_catalog::Catalog::NEWEST))?;
    let mut findings = reading.findings;
    let unused = Kind::ALL.into_iter().filter(|kind| *kind != Kind::Upgrade);
    findings.extend(unused.filter_map(|kind| Some((kind, input.place_of(kind)?))).map(|(kind, span)| {
        Finding::warning(
            "document-ignored",
            span,
            format!("`upgrade` does not use this {kind}: it takes the cluster's stored config"),
        )
        .help("to change a setting, run `kubewright apply` with this file before or after the upgrade")
    }));
    if (kubewright_check::Policy { as_kubeadm, ignored }).stops(&findings) {
        return Err(Error::refused(findings));
    }
    reporter.findings(&findings);
    let config = reading.documents.upgrade.unwrap_or_default();
    for name in unused_timeouts(&config.timeouts) {
        reporter.warn(&format!(
            "{}: `upgrade` does not use this timeout, only upgradeManifests and controlPlaneComponentHealthCheck",
            config.key_span(format!("timeouts.{name}").as_str())
        ));
    }
    Ok(config)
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

/// One that stands at its default asks for nothing: `config migrate` writes them all.
fn unused_timeouts(timeouts: &Timeouts) -> impl Iterator<Item = &'static str> {
    let default = Timeouts::default();
    [
        ("kubeletHealthCheck", timeouts.kubelet_health_check != default.kubelet_health_check),
        ("kubernetesAPICall", timeouts.kubernetes_api_call != default.kubernetes_api_call),
        ("etcdAPICall", timeouts.etcd_api_call != default.etcd_api_call),
        ("tlsBootstrap", timeouts.tls_bootstrap != default.tls_bootstrap),
        ("discovery", timeouts.discovery != default.discovery),
    ]
    .into_iter()
    .filter_map(|(name, is_set)| is_set.then_some(name))
}

fn version(text: &str, reporter: &dyn Reporter) -> Result<Option<Version>> {
    if text.is_empty() {
        return Ok(None);
    }
    match text
        .parse()
        .ok()
        .context(format!("`{text}` is neither a version such as v1.34.3 nor a label such as stable-1.34"))?
    {
        WantedVersion::Exact(version) => Ok(Some(version)),
        WantedVersion::Label(label) => resolve_label(&label, reporter).map(Some),
    }
}

fn parts(selection: &Selection, phases: &[Phase<Part>], skipped: &[String]) -> Result<Vec<Part>> {
    Ok(selection.of(phases, skipped)?.iter().map(|(_, part)| part).collect())
}

fn unstable(experimental: Option<bool>, release_candidates: Option<bool>) -> Unstable {
    Unstable { experimental: experimental == Some(true), release_candidates: release_candidates == Some(true) }
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::{Catalog, Minor, Workflow};

    use super::*;

    #[test]
    fn every_phase_of_kubeadms_is_known() {
        for (workflow, phases) in [(Workflow::UpgradeApply, APPLY_PHASES), (Workflow::UpgradeNode, NODE_PHASES)] {
            for name in (30..=37).flat_map(|minor| Catalog::embedded().release(Minor(minor)).phases(workflow)) {
                assert!(Selection::default().of(phases, &[name.to_owned()]).is_ok(), "{name}");
            }
        }
    }
}
