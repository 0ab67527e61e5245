//! Undoing an upgrade is a change of version too, and has the same rules of skew.

use kubewright_catalog::{Component, Version};
use kubewright_model::files::Content;
use kubewright_model::journal::Change;
use kubewright_model::json::text;
use kubewright_model::objects::{Kind, NAMESPACE};
use kubewright_model::observed::{Observed, image_version};
use kubewright_model::probes::Probes;
use kubewright_model::stored::ConfigMapKey;
use serde_json::Value;

use super::skew;
use crate::desired::Unstable;
use crate::versions;

/// What speaks against taking `change` back. With no API server, only this node's kubelet is known.
pub fn objections_to_undoing(
    change: &Change,
    cluster: Option<(&Observed, &dyn Probes)>,
    installed_kubelet: Option<Version>,
) -> Vec<String> {
    let Some(pod) = change.pods().find(|pod| pod.name == Component::ApiServer.name()) else { return Vec::new() };
    let old = pod.manifest.before.as_ref().and_then(|old| image_version(&old.yaml()));
    let Some(target) = old.filter(|old| image_version(&pod.wanted()).is_some_and(|new| new.minor != old.minor)) else {
        return Vec::new();
    };
    let (mut kubelets, mut others) = cluster
        .map(|(seen, probes)| (versions::kubelets(seen), versions::api_servers(seen, probes)))
        .unwrap_or_default();
    // Its Node tells the kubelet that runs, and a newer one on the disk would run after the next restart.
    let own = cluster.map_or("this node", |(seen, _)| &seen.node.name);
    kubelets.extend(installed_kubelet.filter(|it| kubelets.get(own) < Some(it)).map(|it| (own.to_owned(), it)));
    others.remove(own);
    let any_version = Unstable { experimental: true, release_candidates: true };
    let mut found: Vec<_> =
        skew::objections(&target, &others, &kubelets, any_version).into_iter().map(|it| it.message).collect();

    let undoes = |kind: Kind<'_>, name: &str| {
        change
            .objects()
            .filter_map(|object| object.before.as_ref())
            .find(|old| old["kind"] == kind.name && old["metadata"]["name"] == name)
    };
    let proxy = cluster
        .and_then(|(_, probes)| probes.objects().get(Kind::DAEMON_SET, NAMESPACE, Component::KubeProxy.name()).ok()?);
    let proxy = undoes(Kind::DAEMON_SET, Component::KubeProxy.name()).or(proxy.as_ref());
    if let Some(proxy) =
        proxy.and_then(|it| image_version(&it["spec"]["template"])).filter(|it| it.minor > target.minor)
    {
        found.push(format!(
            "kube-proxy is at {proxy}, and may not be newer than an API server at {target}; roll back the control plane that was upgraded last first"
        ));
    }
    let stored = undoes(Kind::CONFIG_MAP, ConfigMapKey::CLUSTER.config_map).and_then(stored_version);
    let ahead: Vec<_> = others
        .iter()
        .filter(|(_, it)| stored.as_ref().is_some_and(|stored| it.minor > stored.minor))
        .map(|(node, _)| node.as_str())
        .collect();
    if !ahead.is_empty() {
        found.push(format!(
            "the cluster's stored version would go back to {target}, below {}; roll those back first",
            ahead.join(" and ")
        ));
    }
    found
}

fn stored_version(config_map: &Value) -> Option<Version> {
    let config = Content::from(config_map["data"][ConfigMapKey::CLUSTER.key].as_str()?.to_owned()).yaml();
    text(&config, "/kubernetesVersion").parse().ok()
}
