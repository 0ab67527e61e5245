//! The objects that `init` puts into a cluster, grouped by phase. Each list is in the order of creation.

mod addon;
mod coredns;
mod kube_proxy;
pub mod rbac;

use kubewright_config::{Kind, stored_api, to_versioned};
use kubewright_pki::{Kubeconfig, Material};
use serde_json::{Value, json};

pub use self::addon::Addon;
use crate::renderer::{to_yaml, unwritable};
use crate::{Renderer, Result};

/// The namespace of everything but `cluster-info`.
pub const SYSTEM_NAMESPACE: &str = "kube-system";
/// The namespace of `cluster-info`.
pub const PUBLIC_NAMESPACE: &str = "kube-public";
/// The ConfigMap that holds the ClusterConfiguration.
pub const KUBEADM_CONFIG: &str = "kubeadm-config";
/// The ConfigMap that holds the KubeletConfiguration.
pub const KUBELET_CONFIG: &str = "kubelet-config";
/// The ConfigMap from which a joining node learns the CA.
pub const CLUSTER_INFO: &str = "cluster-info";
/// The Secret that holds the encrypted CA keys.
pub const KUBEADM_CERTS: &str = "kubeadm-certs";
/// The annotation by which kubeadm knows a component's ConfigMap as holding nothing but its own defaults.
pub const HASH_ANNOTATION: &str = "kubeadm.kubernetes.io/component-config.hash";

impl Renderer<'_> {
    /// The ClusterConfiguration, in the version in which this release stores it.
    pub fn cluster_config(&self) -> Value {
        let mut config = to_versioned(Kind::Cluster, &self.cluster.value, stored_api(self.release), self.release);
        if let Some(timeout) = config.pointer_mut("/apiServer/timeoutForControlPlane") {
            *timeout = json!(self.node.startup_timeout);
        }
        config
    }

    /// `upload-config/kubeadm`: the ConfigMap, then who may read it.
    pub fn kubeadm_config_objects(&self) -> Result<Vec<Value>> {
        let data = json!({"ClusterConfiguration": to_yaml(&self.cluster_config())?});
        Ok([vec![config_map(KUBEADM_CONFIG, SYSTEM_NAMESPACE, data)], rbac::kubeadm_config()].concat())
    }

    /// `upload-config/kubelet`: the ConfigMap, then who may read it.
    pub fn kubelet_config_objects(&self) -> Result<Vec<Value>> {
        let data = json!({"kubelet": to_yaml(&self.kubelet_config())?});
        let mut map = config_map(KUBELET_CONFIG, SYSTEM_NAMESPACE, data);
        if self.kubelet.is_none() {
            mark_generated(&mut map);
        }
        Ok([vec![map], rbac::kubelet_config()].concat())
    }

    /// `bootstrap-token`, less the tokens themselves: their rights, and `cluster-info` with the text of `ca.crt`.
    pub fn bootstrap_objects(&self, ca_certificate: &[u8]) -> Result<Vec<Value>> {
        let server = format!("https://{}", self.cluster_endpoint());
        let kubeconfig = Kubeconfig::cluster_info(&server, Material::Embedded(ca_certificate.to_vec()));
        let data = json!({"kubeconfig": kubeconfig.to_yaml().map_err(unwritable)?});
        let info = config_map(CLUSTER_INFO, PUBLIC_NAMESPACE, data);
        Ok([rbac::bootstrap_tokens(), vec![rbac::kubelet_client(), info], rbac::cluster_info()].concat())
    }
}

/// Whether a component's ConfigMap is as kubeadm generated it: no user gave it a config or edited it.
pub fn is_generated(config_map: &Value) -> bool {
    config_map["metadata"]["annotations"][HASH_ANNOTATION] == hash(config_map)
}

/// Marks a component's ConfigMap as holding nothing but kubeadm's defaults.
pub fn mark_generated(config_map: &mut Value) {
    config_map["metadata"]["annotations"] = json!({HASH_ANNOTATION: hash(config_map)});
}

/// Over the values alone, in the order of their keys.
fn hash(config_map: &Value) -> String {
    let mut data: Vec<_> = config_map["data"].as_object().into_iter().flatten().collect();
    data.sort_by_key(|(key, _)| *key);
    kubewright_pki::digest(data.into_iter().filter_map(|(_, value)| value.as_str()).collect::<String>().as_bytes())
}

fn config_map(name: &str, namespace: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": data})
}
