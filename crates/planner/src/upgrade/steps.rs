//! What an upgrade adds to the planner's steps: a backup, renewed certificates, new rights and the addons.

use kubewright_catalog::Version;
use kubewright_model::journal::{ObjectChange, Step};
use kubewright_model::observed::Observed;
use kubewright_model::places::BACKUPS;
use kubewright_model::stored::ConfigMapKey;
use kubewright_model::{Context, Result};
use kubewright_render::Ca;
use kubewright_render::objects::rbac;

use super::{Options, Part, versions};
use crate::addons::{Addon, Survey};
use crate::plan::Plan;
use crate::renewal::{self, Outcome};

/// Completes the planner's `plan` for an upgrade to `target`.
pub fn complete(seen: &Observed, target: &Version, options: &Options, plan: &mut Plan) -> Result<()> {
    let planned = plan.change.steps.len();
    super::kubelet_files::add(seen, target, options, plan)?;
    let mut first = missing_rights(seen, options)?;
    if plan.change.pods().next().is_some() {
        first.extend(backup(seen, plan));
        first.extend(renewals(seen, options, plan)?);
    }
    let addons = addons(seen, target, options, plan)?;
    plan.change.steps.splice(..0, first);
    plan.change.steps.extend(addons);
    plan.change.only_records &= plan.change.steps.len() == planned;
    for (part, place) in [(Part::UploadCluster, ConfigMapKey::CLUSTER), (Part::UploadKubelet, ConfigMapKey::KUBELET)] {
        let stores = |step: &Step| matches!(step, Step::Object(change) if change.object()["metadata"]["name"] == place.config_map);
        plan.change.steps.retain(|step| options.has(part) || !stores(step));
    }
    Ok(())
}

fn backup(seen: &Observed, plan: &mut Plan) -> Option<Step> {
    if seen.stored.cluster.etcd.external.is_some() {
        plan.notes.push("etcd is external, so backing it up is left to whoever runs it".to_owned());
        return None;
    }
    let now = seen.probes.now().strftime("%Y%m%dT%H%M%SZ");
    Some(Step::BackUpEtcd(format!("{BACKUPS}/{now}-{}/etcd.db", versions::own(seen))))
}

fn renewals(seen: &Observed, options: &Options, plan: &mut Plan) -> Result<Vec<Step>> {
    if !options.renews_certificates {
        return Ok(Vec::new());
    }
    let is_planned =
        |path: &str| plan.change.steps.iter().any(|step| matches!(step, Step::File(file) if file.path == path));
    let (mut steps, mut external) = (Vec::new(), Vec::new());
    for (credential, outcome) in renewal::renew_all(seen.disk(), &seen.expected()?.cluster)? {
        let is_etcds = credential.signer == Ca::Etcd && credential.name.starts_with("etcd");
        match outcome {
            _ if is_etcds && !options.upgrades_etcd => {}
            Outcome::Renewed { files, .. } if !files.iter().any(|file| is_planned(&file.path)) => {
                steps.extend(files.into_iter().map(Step::File))
            }
            Outcome::External => external.push(credential.name),
            Outcome::Renewed { .. } | Outcome::Missing => {}
        }
    }
    if !external.is_empty() {
        plan.notes.push(format!("These have an external CA, and are not renewed: {}", external.join(", ")));
    }
    Ok(steps)
}

/// Rights that a newer release brings. They come first, since its API server may need them. One that exists stays.
fn missing_rights(seen: &Observed, options: &Options) -> Result<Vec<Step>> {
    let mut rights = Vec::new();
    if options.has(Part::BootstrapToken) {
        rights.extend(rbac::bootstrap_tokens().into_iter().chain(rbac::cluster_info()));
    }
    if seen.node.is_control_plane() && (options.has(Part::BootstrapToken) || options.has(Part::ControlPlane)) {
        rights.push(rbac::kubelet_client());
    }
    let mut steps = Vec::new();
    for object in rights {
        let live = seen.objects().counterpart(&object);
        if live.context("cannot read the cluster's roles")?.is_none() {
            steps.push(Step::Object(ObjectChange::new(None, Some(object))));
        }
    }
    Ok(steps)
}

fn addons(seen: &Observed, target: &Version, options: &Options, plan: &mut Plan) -> Result<Vec<Step>> {
    let chosen = [(Part::CoreDns, Addon::CoreDns), (Part::KubeProxy, Addon::KubeProxy)];
    let chosen: Vec<Addon> =
        chosen.into_iter().filter(|(part, _)| options.has(*part)).map(|(_, addon)| addon).collect();
    if chosen.is_empty() || !seen.node.is_control_plane() {
        return Ok(Vec::new());
    }
    // kube-proxy may not be newer than any API server.
    let mut behind = versions::api_servers(seen);
    let upgrades_now = |node: &str| node == seen.node.name && options.has(Part::ControlPlane);
    behind.retain(|node, version| !versions::is_same(version, target) && !upgrades_now(node));
    if !behind.is_empty() {
        let nodes = behind.into_keys().collect::<Vec<_>>().join(", ");
        plan.notes.push(format!("The addons wait for the last control plane; still to upgrade: {nodes}"));
        return Ok(Vec::new());
    }
    let shared = seen.patched()?;
    let (previous, mut next) = (shared.at_version(&versions::own(seen)), shared.at_version(target));
    next.patches = plan.patches.clone();
    let mut steps = Vec::new();
    for addon in chosen {
        let (installed, mut wanted) = (addon.objects(&previous)?, addon.objects(&next)?);
        let survey = Survey::read(seen.objects(), addon, &wanted)?;
        if !options.drop_hand_edits {
            survey.keep_repository(&installed, &mut wanted);
        }
        let outcome = survey.upgrade(&next.cluster, &installed, &wanted);
        plan.notes.extend(outcome.notes);
        plan.warnings.extend(outcome.warnings);
        // `addons::Trial` follows them afterwards: their failure is no reason to take a control plane back.
        steps.extend(
            outcome.changes.into_iter().map(|change| Step::Object(ObjectChange { awaits_pods: false, ..change })),
        );
    }
    Ok(steps)
}
