//! What must hold before an upgrade changes anything.

use kubewright_catalog::{Catalog, Component, Release, Version};
use kubewright_check::Command;
use kubewright_check::change::UPGRADE_SKEW;
use kubewright_config::{ClusterConfiguration, Doc, Documents};
use kubewright_model::journal::Change;
use kubewright_model::kubelet::PAUSE_FLAG;
use kubewright_model::node::object;
use kubewright_model::objects::Objects;
use kubewright_model::observed::Observed;
use kubewright_model::probes::Probes;
use kubewright_model::settings::{pod_flag, pod_flags};
use kubewright_model::{Error, Reporter, Result};
use kubewright_render::paths;

use super::skew;
use crate::addons::{Addon, Survey};
use crate::checklist::Checklist;
use crate::desired::Terms;
use crate::{refusal, rules, versions};

/// The skew rules. With `--force`, those that it overrides become warnings.
pub fn skew(
    seen: &Observed,
    probes: &dyn Probes,
    target: &Version,
    terms: &Terms,
    reporter: &dyn Reporter,
) -> Result<()> {
    let objections =
        skew::objections(target, &versions::api_servers(seen, probes), &versions::kubelets(seen), terms.unstable);
    let (forced, standing): (Vec<_>, Vec<_>) = objections.into_iter().partition(|each| each.forceable && terms.force);
    forced.iter().for_each(|objection| reporter.warn(&objection.message));
    if standing.is_empty() {
        return Ok(());
    }
    let refusals: Vec<_> = standing.iter().map(|objection| refusal::new(&UPGRADE_SKEW, &objection.message)).collect();
    let message = refusal::listing(&format!("cannot upgrade to {target}, so nothing was changed"), &refusals);
    let can_force = standing.iter().all(|objection| objection.forceable);
    Err(if can_force {
        Error::with_help(message, "`upgrade apply --force` goes on regardless")
    } else {
        Error::new(message)
    })
}

/// The rules of `check`, on this node's config as the target release would read it.
pub fn config(seen: &Observed, target: &Version, terms: &Terms, reporter: &dyn Reporter) -> Result<()> {
    let policy = terms.policy();
    let (node, mut documents) = (seen.expected()?.at_version(target), seen.stored.documents());
    if seen.node.is_control_plane() {
        removed_kubeadm_gates(&node.cluster, node.release).iter().for_each(|warning| reporter.warn(warning));
    }
    documents.cluster = Some(node.cluster);
    if let Some((document, own)) = documents.kubelet.as_mut().zip(node.kubelet) {
        document.value = own;
    }
    if !seen.node.is_control_plane() {
        documents = Documents { kubelet: documents.kubelet, ..Documents::default() };
    }
    // The stored documents are those of `init`: to the rules, an upgrade is what ignores them.
    rules::enforce(seen.disk(), &documents, Vec::new(), Command::Init, target, policy, reporter).map_err(|error| match error {
        Error::Findings { findings, .. } => Error::Findings {
            message: format!("the cluster's config has errors at {target}, so nothing was changed; mend it with `kubewright apply` first"),
            findings,
        },
        other => other,
    })
}

/// The upgrade works with them, as kubeadm's does. A config file that still has one is then refused.
fn removed_kubeadm_gates(cluster: &Doc<ClusterConfiguration>, release: Release) -> Vec<String> {
    let warning = |name: &String| {
        let place = cluster.key_span(format!("featureGates.{name}").as_str());
        format!("{place}: kubeadm {} has no feature gate {name}; take it out with `kubewright apply`", release.minor())
    };
    cluster.feature_gates.keys().filter(|name| release.gate(Component::Kubeadm, name).is_none()).map(warning).collect()
}

/// The flags and gates that the target has removed and that no rule has seen: the kubelet's and the patches'.
pub fn flags_outside_config(
    seen: &Observed,
    target: &Version,
    change: &Change,
    list: &mut Checklist<'_>,
) -> Result<()> {
    let node = seen.expected()?;
    let [old, new] = [&seen.own_version(), target].map(|version| Catalog::current().release(version.minor()));
    // Only a warning: the file may have been mended since the kubelet started.
    for flag in seen.local.kubelet_flags_from_unit() {
        for removed in removed_names(Component::Kubelet, &flag.name, &flag.value, old, new) {
            let advice = "take it out of its unit or environment file before you install that kubelet";
            list.warn(
                "RemovedByRelease",
                &format!("the kubelet runs with {removed}, which {target} has removed: {advice}"),
            );
        }
    }
    let mut check = |giver: &str, component, flag: &str, value: &str| {
        for removed in removed_names(component, flag, value, old, new) {
            list.error("RemovedByRelease", format!("{giver} gives {component} {removed}, which {target} has removed"));
        }
    };
    // The upgrade itself takes the pause image's flag away.
    for flag in seen.local.kubelet_flags.iter().filter(|flag| flag.name != PAUSE_FLAG) {
        check(paths::KUBELET_FLAGS, Component::Kubelet, &flag.name, &flag.value);
    }
    for pod in change.pods() {
        // etcd's flags follow its own tag.
        let Some(component) = Component::from_name(&pod.name).filter(|component| *component != Component::Etcd) else {
            continue;
        };
        let manifest = pod.wanted();
        let is_patched = |flag: &&str| node.flag_value(component, flag).as_deref() != pod_flag(&manifest, flag);
        for (flag, value) in pod_flags(&manifest).filter(|(flag, _)| is_patched(flag)) {
            check("a patch or a hand edit", component, flag, value);
        }
    }
    Ok(())
}

fn removed_names(component: Component, flag: &str, value: &str, old: Release, new: Release) -> Vec<String> {
    if old.flag(component, flag).is_some() && new.flag(component, flag).is_none() {
        return vec![format!("--{flag}")];
    }
    let gates =
        value.split(',').filter(|_| flag == "feature-gates").filter_map(|gate| Some(gate.split_once('=')?.0.trim()));
    let removed = gates.filter(|gate| old.gate(component, gate).is_some() && new.gate(component, gate).is_none());
    removed.map(|gate| format!("the gate {gate}")).collect()
}

/// Warns of StorageClasses and volumes that will not work at the target. They are no reason to keep an old release.
pub fn storage(seen: &Observed, objects: &dyn Objects, target: &Version, reporter: &dyn Reporter) {
    match crate::storage::survey(objects, &seen.stored, Some(Catalog::current().release(target.minor()))) {
        Ok(problems) => problems.iter().for_each(|problem| reporter.warn(&problem.to_string())),
        Err(error) => reporter.warn(&error.full_message()),
    }
}

/// kubeadm's check of the other control planes.
pub fn health(seen: &Observed, list: &mut Checklist<'_>) {
    let unready = seen.nodes.iter().filter(|node| !object::is_ready(node)).map(object::name);
    let unready: Vec<&str> = unready.filter(|name| seen.mirrors.contains_key(*name)).collect();
    if !unready.is_empty() {
        list.error("ControlPlaneNodesReady", format!("these control planes are not Ready: {}", unready.join(", ")));
    }
}

/// Stops an upgrade whose CoreDNS could not start on the cluster's Corefile. The addons come with the last control
/// plane, but the first is the time to say so.
pub fn corefile(
    seen: &Observed,
    objects: &dyn Objects,
    target: &Version,
    terms: &Terms,
    reporter: &dyn Reporter,
) -> Result<()> {
    let mut list = Checklist::new(&terms.ignored, reporter);
    let (addon, previous) = (Addon::CoreDns, seen.patched()?);
    let (installed, mut wanted) = (addon.objects(&previous)?, addon.objects(&previous.at_version(target))?);
    let survey = Survey::read(objects, addon, &wanted)?;
    if !terms.drop_hand_edits {
        survey.keep_repository(&installed, &mut wanted);
    }
    let outcome = survey.upgrade(&previous.cluster, &installed, &wanted);
    outcome.refusals.into_iter().for_each(|refusal| list.error("CoreDNSMigration", refusal));
    list.finish()
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::Minor;

    use super::*;

    #[test]
    fn only_what_the_target_has_removed_is_named() {
        let [r32, r33, r34] = [32, 33, 34].map(|minor| Catalog::embedded().release(Minor(minor)));
        assert_eq!(removed_names(Component::ApiServer, "cloud-provider", "external", r32, r33), ["--cloud-provider"]);
        let gates = "SidecarContainers=true, DevicePluginCDIDevices=true,OfAVendor=true";
        assert_eq!(
            removed_names(Component::Kubelet, "feature-gates", gates, r33, r34),
            ["the gate DevicePluginCDIDevices"]
        );
    }

    #[test]
    fn a_gate_that_kubeadm_has_dropped_is_shown_with_its_line() {
        let text = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.32.3\n\
            featureGates:\n  NodeLocalCRISocket: true\n  EtcdLearnerMode: true\n";
        let cluster = kubewright_model::stored::Stored::parse(text, None, None).unwrap().cluster;
        let at = |minor| removed_kubeadm_gates(&cluster, Catalog::embedded().release(Minor(minor)));
        assert_eq!(at(32), [""; 0]);
        let names_it = |warning: &str| warning.contains("kubeadm-config:6:") && warning.contains("EtcdLearnerMode");
        assert!(matches!(&at(33)[..], [warning] if names_it(warning)), "{:?}", at(33));
    }
}
