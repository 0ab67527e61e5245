//! What the cluster and this node are to become, and what they are said to be now.

use kubewright_catalog::Release;
use kubewright_check::{Verdict, ignored_patches};
use kubewright_config::{Doc, Patches, Taint};
use kubewright_finding::{Finding, Span};
use kubewright_model::observed::{Observed, as_installed};
use kubewright_model::probes::Probes;
use kubewright_model::settings::{self, Difference, OwnSettings, UNSET};
use kubewright_model::state::NodeRecord;
use kubewright_model::{Error, Result};
use kubewright_render::{File, Mounts, Renderer, is_added_volume};
use serde_json::json;

use super::node_document::NodeDocument;
use super::{FileEffect, Plan};
use crate::desired::{Desired, Scope, Terms};
use crate::edits::{Origins, current_patches, patch_changes, read_patches};

pub(super) struct Target<'a> {
    /// The stored config, with this node's patches.
    pub stored: Renderer<'a>,
    /// The config to store. It is the stored one if the change is for this node alone.
    pub shared: Renderer<'a>,
    /// This node as it is recorded, and as it is to be.
    pub expected: Renderer<'a>,
    pub node: Renderer<'a>,
    /// `node`, with what its manifests hold that no config stores.
    pub installed: Renderer<'a>,
    pub origins: Origins<'a>,
    pub reaches_cluster: bool,
    /// The node's taints, if the request has a document for the node.
    pub taints: Option<Vec<Taint>>,
    /// That document lists them itself.
    pub lists_taints: bool,
    pub document_names_patches: bool,
    /// See [`NodeRecord::patches_unnamed`].
    pub patches_unnamed: bool,
    pub etcd_patch: Option<File>,
}

impl<'a> Target<'a> {
    pub fn new(desired: &Desired, seen: &'a Observed, probes: &dyn Probes, plan: &mut Plan) -> Result<Self> {
        let Desired { documents, terms } = desired;
        let record = seen.record(&seen.node.name);
        let expected = record.overlay(&seen.shared())?;
        let stored = Renderer { patches: expected.patches.clone(), ..seen.shared() };
        let reaches_cluster = terms.scope == Scope::Cluster && seen.node.is_control_plane();
        let document = NodeDocument::find(seen, documents, plan);

        let mut written = as_written(seen, desired, &stored, plan);
        written.node =
            document.as_ref().map_or_else(|| stored.node.clone(), |document| document.settings(&stored.node));
        written.node.startup_timeout = terms.waits.startup.unwrap_or(written.node.startup_timeout);
        written.patches = match (&terms.patches, &document) {
            (Some(folder), _) => patches_of_flag(seen, folder, written.release, terms, plan)?,
            (None, Some(NodeDocument { patches: Some((Patches { directory }, span)), .. })) => {
                read_patches(seen.disk(), directory, span, written.release)?
            }
            (None, Some(_)) if !record.patches_unnamed && !terms.by_inventory => Default::default(),
            (None, _) => current_patches(seen.disk(), &expected.patches, written.release)?,
        };
        let document_names_patches =
            terms.patches.is_none() && document.as_ref().is_some_and(|it| it.patches.is_some());
        let is_same_folder = written.patches.folder == record.patches_folder;
        let patches_unnamed = !document_names_patches && (record.patches_unnamed || !is_same_folder);
        let has_new_patches = list_patches(seen, &expected.patches, &written.patches, plan);
        let origins = Origins::new(seen, &record)?;
        let moves_paths = documents.cluster.is_some()
            || terms.version.is_some()
            || terms.patches.is_some()
            || has_new_patches
            || document.is_some();
        // A node that follows the stored config may need mounts for etcd, which that cannot hold.
        let repairs = written.node.is_control_plane && (moves_paths || !reaches_cluster);
        let mut added = if repairs { written.add_mounts()?.added } else { Vec::new() };

        // Only an upgrade changes a node's version.
        let version = record.version.clone().filter(|_| terms.version.is_none());
        plan.notes.extend(version.iter().map(|own| {
            format!("{} keeps its own kubernetesVersion: {own} (`kubewright upgrade` ends that)", plan.node)
        }));
        let own = if terms.drop_own_settings {
            NodeRecord::default()
        } else {
            kept_own_settings(record, &stored, &written, reaches_cluster, plan)
        };
        let own = NodeRecord { version, tokens: Default::default(), ..own };
        let mut node = Renderer { patches: written.patches.clone(), ..own.overlay(&written)? };
        let Mounts { added: own_mounts, findings, etcd_patch } =
            if repairs { node.add_mounts()? } else { Mounts::default() };
        added.extend(own_mounts);
        added.retain(|mount| {
            expected
                .view(mount.need.component)
                .is_ok_and(|view| view.mounts.iter().all(|old| old.name != mount.volume.name))
        });
        added.dedup_by_key(|mount| mount.to_string());
        plan.notes.extend(added.iter().map(ToString::to_string));
        weigh_unmountable(findings, &expected, terms, plan)?;

        let origin = &expected.at_version(&origins.stored.version);
        let mut installed = as_installed(&node, origin, &seen.local.manifests, terms.version.is_some());
        super::etcd_release::take_safe_path(seen, probes, terms, &mut installed, plan)?;
        let shared = if reaches_cluster { written } else { Renderer { release: written.release, ..stored.clone() } };
        Ok(Self {
            stored,
            shared,
            expected,
            node,
            installed,
            origins,
            reaches_cluster,
            taints: document.as_ref().map(|document| {
                let own = seen.node.is_control_plane().then(Taint::control_plane);
                document.taints().map_or_else(|| Vec::from_iter(own), <[Taint]>::to_vec)
            }),
            lists_taints: document.as_ref().is_some_and(|document| document.taints().is_some()),
            document_names_patches,
            patches_unnamed,
            etcd_patch,
        })
    }
}

/// No document names this folder, so the rules have not seen it.
fn patches_of_flag(
    seen: &Observed,
    folder: &str,
    release: Release,
    terms: &Terms,
    plan: &mut Plan,
) -> Result<kubewright_render::Patches> {
    let named_at = Span::unwritten("--patches");
    let patches = read_patches(seen.disk(), folder, &named_at, release)?;
    let findings = ignored_patches(&patches, &named_at, release);
    if terms.policy().stops(&findings) {
        return Err(Error::refused(findings));
    }
    plan.warnings.extend(findings.into_iter().map(|finding| finding.message));
    Ok(patches)
}

/// The stored config, with the request's documents in the place of their namesakes.
fn as_written<'a>(seen: &Observed, desired: &Desired, stored: &Renderer<'a>, plan: &mut Plan) -> Renderer<'a> {
    let given = &desired.documents;
    if !stored.node.is_control_plane && (given.cluster.is_some() || given.kube_proxy.is_some()) {
        plan.notes
            .push("this is a worker, so of the shared documents it takes only the KubeletConfiguration".to_owned());
    }
    let version = desired.terms.version.as_ref().unwrap_or(&stored.version);
    let mut written =
        Renderer::new(&seen.documents_with(given), stored.node.clone(), version, stored.host.clone(), stored.disk);

    // `--skip-phases` set these, so the user's file does not have them. Taking an addon back is never implied.
    let Doc { value: cluster, written: tree, .. } = &mut written.cluster;
    cluster.dns.disabled |= stored.cluster.dns.disabled && tree.at("dns.disabled").is_none();
    cluster.proxy.disabled |= stored.cluster.proxy.disabled && tree.at("proxy.disabled").is_none();

    let old_subnet = stored.cluster.networking.pod_subnet.as_str();
    if let Some(proxy) =
        written.kube_proxy.as_mut().filter(|proxy| given.kube_proxy.is_none() && proxy["clusterCIDR"] == old_subnet)
    {
        proxy["clusterCIDR"] = json!(cluster.networking.pod_subnet);
    }
    written
}

/// A node's own setting gives way only to a new one of its own.
fn kept_own_settings(
    mut record: NodeRecord,
    stored: &Renderer<'_>,
    written: &Renderer<'_>,
    reaches_cluster: bool,
    plan: &mut Plan,
) -> NodeRecord {
    let cluster = settings::compare(&json!(stored.cluster.value), &json!(written.cluster.value));
    let kubelet = settings::compare(&stored.kubelet_config(), &written.kubelet_config());
    let mut sift = |own: &mut OwnSettings, changes: &[Difference]| {
        own.retain(|(setting, value)| {
            let change = changes.iter().find(|change| change.setting == *setting);
            if change.is_some_and(|change| !reaches_cluster || change.to.as_ref().unwrap_or(&json!(null)) == value) {
                return false;
            }
            let shown = if value.is_null() { UNSET.to_owned() } else { setting.show(value) };
            let message = format!("{} keeps its own {setting}: {shown} (--drop-own-settings ends that)", plan.node);
            if change.is_some() { &mut plan.warnings } else { &mut plan.notes }.push(message);
            true
        });
    };
    sift(&mut record.cluster, &cluster);
    sift(&mut record.kubelet, &kubelet);
    // A mount that another node's patch called for is not one that this node's file takes away.
    let foreign = cluster.into_iter().filter(|change| {
        !reaches_cluster && change.to.is_none() && change.setting.0.last().is_some_and(|name| is_added_volume(name))
    });
    record.cluster.extend(foreign.map(|change| (change.setting, change.from.unwrap_or_default())));
    NodeRecord { patches: Vec::new(), ..record }
}

/// A path that the node already runs without does not stop another change.
fn weigh_unmountable(findings: Vec<Finding>, expected: &Renderer<'_>, terms: &Terms, plan: &mut Plan) -> Result<()> {
    let known = if findings.is_empty() { Vec::new() } else { expected.clone().add_mounts()?.findings };
    let stops = |finding: &Finding| {
        terms.policy().verdict(finding) == Verdict::Stop && known.iter().all(|old| old.message != finding.message)
    };
    let (stopping, others): (Vec<_>, Vec<_>) = findings.into_iter().partition(stops);
    plan.warnings.extend(others.into_iter().map(|finding| finding.message));
    if stopping.is_empty() { Ok(()) } else { Err(Error::refused(stopping)) }
}

/// Tells the plan of each patch that is new, edited or gone, and says whether there is one.
fn list_patches(
    seen: &Observed,
    old: &kubewright_render::Patches,
    new: &kubewright_render::Patches,
    plan: &mut Plan,
) -> bool {
    if let Some(found) = seen.recognised_patches.as_ref().filter(|found| found.folder == new.folder) {
        plan.notes
            .push(format!("the patches in {} show in this node's files, so they are taken as its own", found.folder));
    }
    let changes = patch_changes(old, new);
    plan.files
        .extend(changes.iter().map(|(path, fate)| FileEffect::new(path, &format!("is a patch that is {fate}"), &[])));
    !changes.is_empty()
}
