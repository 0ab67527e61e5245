//! A node, as a member of its cluster.

pub mod object;

use kubewright_catalog::Component;
use kubewright_config::net::split_host_port;
use kubewright_config::{ApiEndpoint, DEFAULT_API_PORT, NodeRegistration, Taint};
use kubewright_config::{ClusterConfiguration, ExternalEtcd};
use kubewright_render::{NodeSettings, paths};
use serde_json::Value;

use crate::files::Files;
use crate::settings::pod_flag;

const ENDPOINT_ANNOTATION: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";

/// The node that this program runs on, as a member of its cluster.
#[derive(Debug, Clone, PartialEq)]
pub struct LocalNode {
    pub name: String,
    pub cri_socket: String,
    /// Where its API server listens. `None` on a worker.
    pub endpoint: Option<ApiEndpoint>,
    /// Its Node, or null if the cluster has none.
    pub object: Value,
}

impl LocalNode {
    /// Whether it has an API server of its own.
    pub fn is_control_plane(&self) -> bool {
        self.endpoint.is_some()
    }

    /// The node as the renderer takes it. kubeadm does not store `kubeletExtraArgs`, so there are none.
    pub fn settings(&self) -> NodeSettings {
        let taints = serde_json::from_value::<Vec<Taint>>(self.object["spec"]["taints"].clone()).unwrap_or_default();
        let (name, cri_socket) = (self.name.clone(), self.cri_socket.clone());
        NodeSettings {
            registration: NodeRegistration { name, cri_socket, taints: Some(taints), ..NodeRegistration::default() },
            is_control_plane: self.is_control_plane(),
            endpoint: self.endpoint.clone().unwrap_or_default(),
            ..NodeSettings::of_init(&Default::default())
        }
    }
}

/// Whether the node has a control plane's manifests. One that is lost does not make it a worker.
pub fn is_control_plane(disk: &dyn Files) -> bool {
    let components = [Component::ApiServer, Component::ControllerManager, Component::Scheduler];
    components.iter().any(|component| disk.exists(&paths::manifest(component.name())))
        || disk.exists(crate::places::HELD)
}

/// The name that the kubelet gives a static Pod and its mirror.
pub fn static_pod_name(component: Component, node: &str) -> String {
    format!("{component}-{node}")
}

/// Where the API server of a manifest or a mirror Pod is advertised.
pub fn endpoint_of(pod: &Value) -> Option<ApiEndpoint> {
    let (address, port) = match pod["metadata"]["annotations"][ENDPOINT_ANNOTATION].as_str().and_then(split_host_port) {
        Some((address, port)) => (address, Some(port)),
        None => (pod_flag(pod, "advertise-address")?, pod_flag(pod, "secure-port")),
    };
    let bind_port = port.map_or(Ok(DEFAULT_API_PORT.into()), str::parse).ok()?;
    Some(ApiEndpoint { advertise_address: address.to_owned(), bind_port })
}

/// As much of the config as an API server's manifest tells.
pub fn config_of(disk: &dyn Files, api_server: &Value) -> ClusterConfiguration {
    let mut cluster = ClusterConfiguration::default();
    let flag = |name| pod_flag(api_server, name).unwrap_or_default().to_owned();
    if let Some(key) = pod_flag(api_server, "kubelet-client-key") {
        cluster.certificates_dir = paths::parent(key);
    }
    let is_external = !disk.exists(&paths::join(&cluster.certificates_dir, "etcd/peer.key"));
    cluster.etcd.external = is_external.then(|| ExternalEtcd {
        endpoints: flag("etcd-servers").split(',').map(str::to_owned).collect(),
        ca_file: flag("etcd-cafile"),
        cert_file: flag("etcd-certfile"),
        key_file: flag("etcd-keyfile"),
        http_endpoints: Vec::new(),
    });
    cluster
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_endpoint_comes_from_the_annotation_or_else_the_flags() {
        let mut pod = json!({"spec": {"containers": [{"command": ["x", "--advertise-address=192.0.2.1"]}]}});
        assert_eq!(endpoint_of(&pod), Some(ApiEndpoint { advertise_address: "192.0.2.1".into(), bind_port: 6443 }));
        pod["metadata"] = json!({"annotations": {ENDPOINT_ANNOTATION: "[2001:db8::1]:443"}});
        assert_eq!(endpoint_of(&pod), Some(ApiEndpoint { advertise_address: "2001:db8::1".into(), bind_port: 443 }));
    }
}
