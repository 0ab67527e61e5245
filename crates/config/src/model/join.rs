//! `JoinConfiguration`: how a node finds and enters a cluster.

use serde::{Deserialize, Serialize};

use super::{ApiEndpoint, NodeRegistration, Patches, Secret, Timeouts, unset};

/// The settings of a node that runs `join`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JoinConfiguration {
    #[serde(skip_serializing_if = "unset")]
    pub dry_run: bool,
    pub node_registration: NodeRegistration,
    #[serde(skip_serializing_if = "unset")]
    pub ca_cert_path: String,
    pub discovery: Discovery,
    /// Set when the node is to be a control plane.
    #[serde(skip_serializing_if = "unset")]
    pub control_plane: Option<JoinControlPlane>,
    #[serde(skip_serializing_if = "unset")]
    pub skip_phases: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub patches: Option<Patches>,
    pub timeouts: Timeouts,
}

impl Default for JoinConfiguration {
    fn default() -> Self {
        Self {
            dry_run: false,
            node_registration: NodeRegistration::default(),
            ca_cert_path: "/etc/kubernetes/pki/ca.crt".to_owned(),
            discovery: Discovery::default(),
            control_plane: None,
            skip_phases: Vec::new(),
            patches: None,
            timeouts: Timeouts::default(),
        }
    }
}

/// How the node learns the cluster's address and CA.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Discovery {
    #[serde(skip_serializing_if = "unset")]
    pub bootstrap_token: Option<BootstrapTokenDiscovery>,
    #[serde(skip_serializing_if = "unset")]
    pub file: Option<FileDiscovery>,
    /// The discovery token unless set.
    #[serde(skip_serializing_if = "unset")]
    pub tls_bootstrap_token: Secret,
}

/// Discovery through the signed `cluster-info` ConfigMap.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BootstrapTokenDiscovery {
    pub token: Secret,
    #[serde(skip_serializing_if = "unset")]
    pub api_server_endpoint: String,
    #[serde(skip_serializing_if = "unset")]
    pub ca_cert_hashes: Vec<String>,
    #[serde(rename = "unsafeSkipCAVerification", skip_serializing_if = "unset")]
    pub unsafe_skip_ca_verification: bool,
}

/// Discovery through a kubeconfig, on disk or at an HTTPS URL.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileDiscovery {
    pub kube_config_path: String,
}

/// What a joining control plane needs beyond a worker.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JoinControlPlane {
    #[serde(rename = "localAPIEndpoint")]
    pub local_api_endpoint: ApiEndpoint,
    #[serde(skip_serializing_if = "unset")]
    pub certificate_key: Secret,
}
