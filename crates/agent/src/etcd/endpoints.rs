//! Where etcd is, and with which certificate to ask it.

use kubewright_config::net::join_host_port;
use kubewright_config::{CONTROL_PLANE_ROLE, ClusterConfiguration, ExternalEtcd};
use kubewright_host::disk;
use kubewright_host::etcd::Tls;
use kubewright_host::kube::{Api, Kind};
use kubewright_model::node::object;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::settings::pod_flag;
use kubewright_model::{Context, Error, Result};
use kubewright_render::paths;
use serde_json::Value;

use super::{CLIENT_PORT, Cluster, PATIENCE};
use crate::local::{read_repairable, read_yaml};

const CLIENT_URLS_ANNOTATION: &str = "kubeadm.kubernetes.io/etcd.advertise-client-urls";

impl Cluster {
    /// The external etcd that the config names, or else the members that the API server and this node know of.
    pub fn find(api: &Api, config: &ClusterConfiguration) -> Result<Self> {
        if let Some(external) = &config.etcd.external {
            return Self::external(external);
        }
        let doing = "cannot ask the API server where etcd is";
        let pods = api.list(Kind::POD, NAMESPACE, "component=etcd,tier=control-plane", "").context(doing)?;
        let nodes = api.list(Kind::NODE, "", CONTROL_PLANE_ROLE, "").context(doing)?;
        let mut urls = published_urls(&pods, &nodes);
        urls.extend(
            client_urls(&read_repairable(&paths::manifest("etcd"))?)
                .into_iter()
                .filter(|url| !urls.contains(url))
                .collect::<Vec<_>>(),
        );
        Self::stacked(urls, &config.certificates_dir)
    }

    /// The cluster as this node reaches it with no API server: through its own member, or the external endpoints.
    pub fn local(config: &ClusterConfiguration) -> Result<Self> {
        match &config.etcd.external {
            Some(external) => Self::external(external),
            None => Self::stacked(client_urls(&read_yaml(&paths::manifest("etcd"))?), &config.certificates_dir),
        }
    }

    /// [`Cluster::local`], by what this node's manifests say.
    pub fn of_this_node() -> Result<Self> {
        Self::local(&crate::local::config()?)
    }

    /// The cluster of which these are client URLs, with the keys under `certificates_dir`.
    pub fn stacked(urls: Vec<String>, certificates_dir: &str) -> Result<Self> {
        if urls.is_empty() {
            return Err(Error::new("cannot find etcd: no etcd Pod, control-plane Node or manifest gives its address"));
        }
        let file = |name| paths::join(certificates_dir, name);
        let (certificate, key) = (file("etcd/healthcheck-client.crt"), file("etcd/healthcheck-client.key"));
        Ok(Self { tls: read_tls(&file("etcd/ca.crt"), &certificate, &key)?, urls, patience: PATIENCE })
    }

    fn external(etcd: &ExternalEtcd) -> Result<Self> {
        let tls = read_tls(&etcd.ca_file, &etcd.cert_file, &etcd.key_file)?;
        Ok(Self { tls, urls: etcd.endpoints.clone(), patience: PATIENCE })
    }
}

/// The peer URL in this node's etcd manifest, if it has one.
pub fn local_peer_url() -> Result<Option<String>> {
    Ok(urls_of(&read_yaml(&paths::manifest("etcd"))?, "initial-advertise-peer-urls").into_iter().next())
}

fn client_urls(pod: &Value) -> Vec<String> {
    urls_of(pod, "advertise-client-urls")
}

fn urls_of(pod: &Value, flag: &str) -> Vec<String> {
    pod_flag(pod, flag).into_iter().flat_map(|urls| urls.split(',')).map(str::to_owned).collect()
}

/// A mirror Pod appears some seconds after its member, and not at all while a kubelet is down. Its Node's address is
/// then the best guess, and the etcd CA proves whether it was right.
fn published_urls(pods: &[Value], nodes: &[Value]) -> Vec<String> {
    let annotated = |pod: &Value| Some(pod["metadata"]["annotations"][CLIENT_URLS_ANNOTATION].as_str()?.to_owned());
    let guessed = |node: &Value| {
        Some(format!("https://{}", join_host_port(object::internal_addresses(node).next()?, CLIENT_PORT)))
    };
    let has_pod = |node: &Value| {
        pods.iter().any(|pod| pod["spec"]["nodeName"] == node["metadata"]["name"] && annotated(pod).is_some())
    };
    let lists = pods.iter().filter_map(annotated).chain(nodes.iter().filter(|node| !has_pod(node)).filter_map(guessed));
    lists.flat_map(|list| list.split(',').map(str::to_owned).collect::<Vec<_>>()).collect()
}

fn read_tls(authority: &str, certificate: &str, key: &str) -> Result<Tls> {
    let read = |path: &str| (!path.is_empty()).then(|| disk::read(path)).transpose().context("cannot reach etcd");
    Ok(Tls { authority: read(authority)?.unwrap_or_default(), identity: read(certificate)?.zip(read(key)?) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_node_stands_in_for_its_missing_pod() {
        let node = |name, ip| json!({"metadata": {"name": name}, "status": {"addresses": [{"type": "InternalIP", "address": ip}]}});
        let pod =
            json!({"spec": {"nodeName": "a"}, "metadata": {"annotations": {CLIENT_URLS_ANNOTATION: "https://a:1"}}});
        let urls = published_urls(&[pod], &[node("a", "192.0.2.1"), node("b", "2001:db8::2")]);
        assert_eq!(urls, ["https://a:1", "https://[2001:db8::2]:2379"]);
    }
}
