//! Changes that a running cluster cannot take, each with its reason.

use kubewright_catalog::Component;
use kubewright_check::change::{ETCD_RELEASE, FIXED_SETTING, NEEDS_UPGRADE, SHARED_SETTING};
use kubewright_config::ClusterConfiguration;
use kubewright_config::Kind;
use kubewright_config::net::{parse_cidr, parse_cidrs};
use kubewright_model::files::Files;
use kubewright_model::observed::{image_version, minor_step};
use kubewright_model::settings::{self, Difference, SettingScope, UNSET, pod_image};
use kubewright_pki::Authority;
use kubewright_render::Ca;
use kubewright_render::{PodView, Renderer};
use serde_json::{Value, json};
use std::time::Duration;

use super::Planner;
use super::checks::{OtherVersion, other_version};
use crate::renewal::load_authority;

const NEW_CA: &str =
    "that needs a new CA, so first run `kubewright rotate ca` with --algorithm or --validity, or with this file";
/// A CA is valid from a little before it was made.
const BACKDATING: Duration = Duration::from_mins(10);
const SERVICES: &str = "Services keep their addresses, and every kubelet holds that of the cluster's DNS";
const NO_DATA: &str = "the cluster would start without its data";
const MEMBER: &str = "etcd's member list holds the old one";

const CLUSTER: [(&str, &str); 6] = [
    ("networking.serviceSubnet", SERVICES),
    ("networking.dnsDomain", "running Pods and issued service account tokens hold the old one"),
    (
        "controlPlaneEndpoint",
        "every node's kubeconfigs hold the old one; `apply --all-nodes` moves it to another, but never takes it away",
    ),
    ("certificatesDir", "the cluster's CA is there, and nothing trusts another"),
    ("encryptionAlgorithm", NEW_CA),
    ("caCertificateValidityPeriod", NEW_CA),
];

const KUBELET: [(&str, &str); 2] = [
    (
        "cgroupDriver",
        "it must match the runtime's, and running Pods live in the old cgroups; drain, reset and join the node",
    ),
    ("staticPodPath", "the kubelet would stop the Pods of the old folder"),
];

/// A flag or a patch can reach these past the config's fields, and a hand edit may be all that holds them.
const FLAGS: [(Component, &str, &str); 7] = [
    (Component::ApiServer, "service-cluster-ip-range", SERVICES),
    (Component::ApiServer, "etcd-prefix", NO_DATA),
    (Component::ApiServer, "etcd-servers-overrides", "the resources that it moves would start empty"),
    (Component::Etcd, "name", MEMBER),
    (Component::Etcd, "initial-advertise-peer-urls", MEMBER),
    (Component::Etcd, "data-dir", NO_DATA),
    (Component::Etcd, "wal-dir", NO_DATA),
];

impl Planner<'_> {
    pub(super) fn refuse_unsafe_settings(&mut self) {
        let (seen, target) = (self.seen, self.target);
        if let Some(asked) = other_version(seen, self.documents).filter(|_| self.terms.version.is_none()) {
            let running = &seen.stored.version;
            self.plan.refuse(&NEEDS_UPGRADE, match asked {
                OtherVersion::Older(place) => format!(
                    "{place}: kubernetesVersion is behind the cluster, which runs {running}; write that there, or leave the field out"
                ),
                OtherVersion::Newer => format!("kubernetesVersion cannot change from {running} here: that is the job of `kubewright upgrade`"),
            });
        }
        for (old, new) in [(&target.stored, &target.shared), (&target.expected, &target.node)] {
            let mut changes = settings::compare(&json!(old.cluster.value), &json!(new.cluster.value));
            changes.retain(|change| !has_such_authority(seen.disk(), &new.cluster, change));
            let mut found = listed(&changes, &CLUSTER);
            if old.cluster.etcd.external.is_some() != new.cluster.etcd.external.is_some() {
                found.push(format!("etcd cannot move between local and external: {NO_DATA}"));
            }
            found.extend(stranded_node(
                &seen.nodes,
                &old.cluster.networking.pod_subnet,
                &new.cluster.networking.pod_subnet,
            ));
            found.into_iter().for_each(|fault| self.plan.refuse(&FIXED_SETTING, fault));
        }
        if self.plan.refusals.is_empty() {
            let unshared = newly_unshared(&target.shared, &target.expected, &target.node);
            unshared.into_iter().for_each(|fault| self.plan.refuse(&SHARED_SETTING, fault));
        }
    }

    /// `changes` lead from the kubelet's file to the wanted one.
    pub(super) fn refuse_unsafe_kubelet(&mut self, changes: &[Difference]) {
        // With no file, or no value in it, there is nothing to hold on to.
        let changes: Vec<_> = changes.iter().filter(|change| change.from.is_some()).cloned().collect();
        listed(&changes, &KUBELET).into_iter().for_each(|fault| self.plan.refuse(&FIXED_SETTING, fault));
    }

    pub(super) fn refuse_unsafe_pod(&mut self, component: Component, live: &Value, wanted: &Value) {
        if live.is_null() || !self.plan.refusals.is_empty() {
            return;
        }
        let (old, new) = (PodView::new(component, live), PodView::new(component, wanted));
        let on_node =
            |view: &PodView, path: &str| view.look(self.target.node.disk, path).host_path().map(str::to_owned);
        for (_, flag, reason) in FLAGS.iter().filter(|(owner, ..)| *owner == component) {
            let [from, to] = [&old, &new].map(|view| {
                view.flag(flag).and_then(|value| {
                    if flag.ends_with("-dir") { on_node(view, value) } else { Some(value.to_owned()) }
                })
            });
            if from != to {
                let [from, to] = [from, to].map(|value| value.unwrap_or_else(|| UNSET.to_owned()));
                self.plan.refuse(
                    &FIXED_SETTING,
                    format!("{component}'s --{flag} cannot change from {from} to {to}: {reason}"),
                );
            }
        }
        self.refuse_cut_off_by_pod(component, &old, &new);
        let (from, to) = (pod_image(live).1, pod_image(wanted).1);
        match (component, minor_step(live, wanted)) {
            (Component::Etcd, 0 | 1) => {}
            (Component::Etcd, _) => {
                let reason = "it reads only its own minor release's data, or that of the one before";
                self.plan.refuse(&ETCD_RELEASE, format!("etcd cannot go from {from} to {to}: {reason}"));
            }
            _ if self.terms.version.is_some() => {}
            (_, 0) if !self.awaits_upgrade(component, live, wanted) => {}
            _ => {
                let advice = "which is an upgrade; run `kubewright upgrade node` first";
                self.plan.refuse(&NEEDS_UPGRADE, format!("{component} would go from {from} to {to}, {advice}"));
            }
        }
    }

    /// Whether the API server's patch release would change only because another node's upgrade stored a new one.
    fn awaits_upgrade(&self, component: Component, live: &Value, wanted: &Value) -> bool {
        let patch = |pod: &Value| image_version(pod).map(|version| version.patch);
        component == Component::ApiServer
            && patch(live).zip(patch(wanted)).is_some_and(|(from, to)| from != to)
            && self.target.expected.pod(component).is_ok_and(|recorded| patch(&recorded) == patch(wanted))
    }
}

/// Whether the change only says what the cluster's CA is already, as after `rotate ca`.
fn has_such_authority(disk: &dyn Files, cluster: &ClusterConfiguration, change: &Difference) -> bool {
    let authority = || load_authority(disk, cluster, Ca::Kubernetes).ok();
    if change.setting.is_under("encryptionAlgorithm") {
        return authority().is_some_and(|it| it.key().algorithm() == cluster.encryption_algorithm.parse().ok());
    }
    let lasts =
        |it: Authority| it.certificate().not_after().duration_since(it.certificate().not_before()).unsigned_abs();
    let is_near = |own: Duration| own.abs_diff(cluster.ca_certificate_validity_period.to_std()) <= BACKDATING;
    change.setting.is_under("caCertificateValidityPeriod") && authority().map(lasts).is_some_and(is_near)
}

fn listed(changes: &[Difference], fixed: &[(&str, &str)]) -> Vec<String> {
    let refusal = |change: &Difference| {
        let (name, reason) = fixed.iter().find(|(name, _)| change.setting.is_under(name))?;
        let [from, to] = change.shown().map(|value| value.unwrap_or_else(|| UNSET.to_owned()));
        Some(format!("{name} cannot change from {from} to {to}: {reason}"))
    };
    changes.iter().filter_map(refusal).collect()
}

/// Settings that all nodes must share, in which `node` would part from the cluster. One that it has already stops nothing.
fn newly_unshared(shared: &Renderer<'_>, before: &Renderer<'_>, node: &Renderer<'_>) -> Vec<String> {
    let of_kind = |kind, document: fn(&Renderer<'_>) -> Value| {
        let changes = settings::compare(&document(before), &document(node));
        let own = settings::compare(&document(shared), &document(node)).into_iter();
        own.filter(move |own| changes.iter().any(|change| change.setting == own.setting)).map(move |own| (kind, own))
    };
    let own =
        of_kind(Kind::Cluster, |it| json!(it.cluster.value)).chain(of_kind(Kind::Kubelet, |it| it.kubelet_config()));
    let refusal = |(kind, own): (Kind, Difference)| match SettingScope::of(
        kind,
        &own.setting,
        &shared.cluster,
        node.node.is_control_plane,
    ) {
        SettingScope::Shared(reason) => Some(format!("no node can have its own {}: {reason}", own.setting)),
        SettingScope::Own | SettingScope::Elsewhere => None,
    };
    own.filter_map(refusal).collect()
}

/// A node whose range the new pod subnet leaves out. The controller manager exits when it meets one.
fn stranded_node(nodes: &[Value], old: &str, new: &str) -> Option<String> {
    let subnets = parse_cidrs(new).filter(|_| old != new)?;
    nodes.iter().find_map(|node| {
        let ranges = node["spec"]["podCIDRs"].as_array()?.iter().filter_map(|range| parse_cidr(range.as_str()?));
        let range = ranges.into_iter().find(|range| !subnets.iter().any(|subnet| subnet.contains(range)))?;
        Some(format!(
            "networking.podSubnet must go on holding {range}: {} has that range, and a Node keeps it for life",
            node["metadata"]["name"].as_str()?
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_subnet_may_grow_but_not_leave_a_node_out() {
        let nodes = [json!({"metadata": {"name": "a"}, "spec": {"podCIDRs": ["10.0.1.0/24"]}})];
        assert_eq!(stranded_node(&nodes, "10.0.0.0/16", "10.0.0.0/12"), None);
        for new in ["10.1.0.0/16", "10.0.1.0/25", ""] {
            assert!(stranded_node(&nodes, "10.0.0.0/16", new).is_some_and(|refusal| refusal.contains("10.0.1.0/24")));
        }
    }

    #[test]
    fn a_refusal_gives_both_values_and_the_reason() {
        let subnet = |subnet| json!({"networking": {"serviceSubnet": subnet, "podSubnet": subnet}});
        let expected = format!("networking.serviceSubnet cannot change from a to b: {SERVICES}");
        assert_eq!(listed(&settings::compare(&subnet("a"), &subnet("b")), &CLUSTER), [expected]);
    }
}
