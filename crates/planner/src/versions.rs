//! Which version each part of the cluster runs.

use std::collections::BTreeMap;

use kubewright_catalog::{Component, Version};
use kubewright_model::json::text;
use kubewright_model::node::endpoint_of;
use kubewright_model::observed::{Observed, Pods, running_version};
use kubewright_model::probes::Probes;

/// Each control plane's API server, by node. Another node's is asked itself, since a mirror Pod lags.
pub fn api_servers(seen: &Observed, probes: &dyn Probes) -> BTreeMap<String, Version> {
    let ask = |pods: &Pods| probes.server_version(&endpoint_of(pods.get(&Component::ApiServer)?)?);
    // One that neither answers nor shows its Pod has at best the version that was stored.
    let others = seen.mirrors.iter().filter(|(node, _)| **node != seen.node.name).map(|(node, pods)| {
        (node.clone(), ask(pods).or_else(|| running_version(pods)).unwrap_or_else(|| seen.stored.version.clone()))
    });
    others.chain(seen.node.is_control_plane().then(|| (seen.node.name.clone(), seen.own_version()))).collect()
}

/// Each kubelet, by node.
pub fn kubelets(seen: &Observed) -> BTreeMap<String, Version> {
    let of_node = |node| {
        Some((text(node, "/metadata/name").to_owned(), text(node, "/status/nodeInfo/kubeletVersion").parse().ok()?))
    };
    seen.nodes.iter().filter_map(of_node).collect()
}

/// Whether two versions are the same release. A vendor's suffix may be in a program and not in its image's tag.
pub fn is_same(one: &Version, other: &Version) -> bool {
    (one.major, one.minor, one.patch) == (other.major, other.minor, other.patch)
}
