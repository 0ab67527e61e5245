//! What a control plane's Pods hold that no config stores, because kubeadm took it from its surroundings.

use std::collections::BTreeMap;

use kubewright_catalog::{Catalog, Component, Version};
use kubewright_config::Duration;
use kubewright_render::{EtcdMember, HostFacts, Renderer};
use serde_json::Value;

use crate::settings::{mirror_differences, pod_flag, pod_image};

/// One control plane's static Pods.
pub type Pods = BTreeMap<Component, Value>;

/// `node`, made to render as the kubeadm that wrote `pods` did. `origin` is the config that they were written from.
/// In an upgrade the release's own manifests and etcd take the place of that kubeadm's.
pub fn as_installed<'a>(node: &Renderer<'a>, origin: &Renderer<'_>, pods: &Pods, upgrading: bool) -> Renderer<'a> {
    let mut node = node.clone();
    node.host.proxy_env = proxy_variables(origin, pods);
    let etcd = pods.get(&Component::Etcd).unwrap_or(&Value::Null);
    node.node.etcd_members = joined_members(etcd);
    if upgrading {
        return node;
    }
    // The default tag follows kubeadm's own version, and an upgrade may have left etcd out.
    let was_default = origin.cluster.etcd.local.as_ref().is_some_and(|local| local.image_tag.is_empty());
    let was_patched = origin
        .pod(Component::Etcd)
        .is_ok_and(|pod| pod["spec"]["containers"][0]["image"] != origin.image(Component::Etcd).as_str());
    if let Some(local) =
        node.cluster.value.etcd.local.as_mut().filter(|local| local.image_tag.is_empty() && was_default && !was_patched)
    {
        local.image_tag = pod_image(etcd).1.to_owned();
    }
    let [_, next] = Catalog::current().managers_of(origin.version.minor());
    if distance(&Renderer { release: next, ..origin.clone() }, pods) < distance(origin, pods) {
        node.release = next;
    }
    node
}

/// The version in the tag of the API server's image.
pub fn running_version(pods: &Pods) -> Option<Version> {
    image_version(pods.get(&Component::ApiServer)?)
}

/// The version in the tag of a Pod's image.
pub fn image_version(pod: &Value) -> Option<Version> {
    pod_image(pod).1.replace('_', "+").parse().ok()
}

/// How many minor releases lie between two Pods' images. Tags that are no versions count as equal.
pub fn minor_step(live: &Value, wanted: &Value) -> i32 {
    let minor = |pod| image_version(pod).map(|version| i32::from(version.minor));
    minor(wanted).zip(minor(live)).map_or(0, |(to, from)| to - from)
}

/// The health check timeout that the node was made with, which most of its startup probes still tell.
pub fn startup_timeout<'a>(pods: impl IntoIterator<Item = &'a Value>) -> Option<Duration> {
    let of_pod = |pod: &Value| {
        let probe = &pod["spec"]["containers"][0]["startupProbe"];
        probe["failureThreshold"]
            .as_i64()?
            .checked_mul(probe["periodSeconds"].as_i64()?)
            .filter(|seconds| (1..1 << 24).contains(seconds))
    };
    let all: Vec<_> = pods.into_iter().filter_map(of_pod).collect();
    all.iter()
        .max_by_key(|seconds| all.iter().filter(|other| other == seconds).count())
        .map(|seconds| Duration::from_secs(*seconds))
}

fn distance(renderer: &Renderer<'_>, pods: &Pods) -> usize {
    let count =
        |(component, pod)| renderer.pod(component).map_or(0, |rendered| mirror_differences(&rendered, pod).len());
    pods.iter().map(|(component, pod)| count((*component, pod))).sum()
}

/// Those that came from kubeadm's environment: all three Pods have them, and the config does not give them to all.
fn proxy_variables(origin: &Renderer<'_>, pods: &Pods) -> BTreeMap<String, String> {
    let of_pod = |pod: &Value| {
        let variables = pod["spec"]["containers"][0]["env"].as_array().into_iter().flatten();
        HostFacts::proxy_variables(
            variables.filter_map(|one| Some((one["name"].as_str()?.into(), one["value"].as_str()?.into()))),
        )
    };
    let pods = pods.iter().filter(|(component, pod)| **component != Component::Etcd && !pod.is_null());
    let each: Vec<_> = pods
        .map(|(component, pod)| (of_pod(pod), origin.pod(*component).map(|pod| of_pod(&pod)).unwrap_or_default()))
        .collect();
    let unconfigured =
        each.iter().flat_map(|(live, configured)| live.iter().filter(|(name, _)| !configured.contains_key(*name)));
    let everywhere = unconfigured.filter(|(name, _)| each.iter().all(|(live, _)| live.contains_key(*name)));
    everywhere.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The members that there were when this one joined.
fn joined_members(etcd: &Value) -> Vec<EtcdMember> {
    let list =
        pod_flag(etcd, "initial-cluster").filter(|_| pod_flag(etcd, "initial-cluster-state") == Some("existing"));
    let pairs = list.into_iter().flat_map(|list| list.split(',')).filter_map(|member| member.split_once('='));
    pairs.map(|(name, url)| EtcdMember { name: name.to_owned(), peer_url: url.to_owned() }).collect()
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::Minor;
    use kubewright_config::Documents;
    use kubewright_render::{NodeSettings, UnknownDisk};

    use serde_json::json;

    use super::*;

    #[test]
    fn minor_releases_are_counted_from_tags() {
        let pod = |image| json!({"spec": {"containers": [{"image": image}]}});
        let steps = ["e:3.5.21-0", "e:3.6.5-0@sha256:0", "e:3.4.1", "e:latest"]
            .map(|to| minor_step(&pod("e:3.5.16-0"), &pod(to)));
        assert_eq!(steps, [0, 1, -1, 0]);
    }

    #[test]
    fn pods_are_rendered_as_the_kubeadm_that_made_them_did() {
        let documents = Documents::default();
        let origin = Renderer::new(
            &documents,
            NodeSettings::of(&documents),
            &Version::new(1, 33, 4),
            HostFacts::default(),
            &UnknownDisk,
        );
        let mut maker = Renderer { release: Catalog::embedded().release(Minor(34)), ..origin.clone() };
        maker.host.proxy_env.insert("HTTPS_PROXY".into(), "http://proxy.test".into());
        maker.node.etcd_members = vec![EtcdMember { name: "a".into(), peer_url: "https://192.0.2.1:2380".into() }];
        let pods = |renderer: &Renderer| -> Pods {
            renderer.pod_components().into_iter().map(|each| (each, renderer.pod(each).unwrap())).collect()
        };
        assert_eq!(pods(&as_installed(&origin, &origin, &pods(&maker), false)), pods(&maker));
        assert_eq!(pods(&as_installed(&origin, &origin, &pods(&origin), false)), pods(&origin));
        assert_eq!(as_installed(&origin, &origin, &pods(&maker), true).release.minor(), Minor(33));
    }
}
