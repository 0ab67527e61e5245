//! How long each wait may last.

use serde::{Deserialize, Serialize};

use crate::Duration;

/// The `timeouts` of any command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timeouts {
    pub control_plane_component_health_check: Duration,
    pub kubelet_health_check: Duration,
    #[serde(rename = "kubernetesAPICall")]
    pub kubernetes_api_call: Duration,
    #[serde(rename = "etcdAPICall")]
    pub etcd_api_call: Duration,
    pub tls_bootstrap: Duration,
    pub discovery: Duration,
    pub upgrade_manifests: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            control_plane_component_health_check: Duration::from_secs(240),
            kubelet_health_check: Duration::from_secs(240),
            kubernetes_api_call: Duration::from_secs(60),
            etcd_api_call: Duration::from_secs(120),
            tls_bootstrap: Duration::from_secs(300),
            discovery: Duration::from_secs(300),
            upgrade_manifests: Duration::from_secs(300),
        }
    }
}
