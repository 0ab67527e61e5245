//! `ClusterConfiguration`: what all control planes share.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Arg, EnvVar, unset};
use crate::Duration;

/// Where the PKI lives unless `certificatesDir` is set.
pub const DEFAULT_CERTIFICATES_DIR: &str = "/etc/kubernetes/pki";
/// Where images come from unless `imageRepository` is set.
pub const DEFAULT_IMAGE_REPOSITORY: &str = "registry.k8s.io";
/// Where local etcd keeps its data unless `dataDir` is set.
pub const DEFAULT_ETCD_DATA_DIR: &str = "/var/lib/etcd";

/// The settings of the whole cluster, as `kubeadm-config` stores them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterConfiguration {
    pub etcd: Etcd,
    pub networking: Networking,
    /// As written, which may be empty or a label, until a node command settles it to `v1.34.3`.
    #[serde(skip_serializing_if = "unset")]
    pub kubernetes_version: String,
    #[serde(skip_serializing_if = "unset")]
    pub control_plane_endpoint: String,
    pub api_server: ApiServer,
    pub controller_manager: ControlPlaneComponent,
    pub scheduler: ControlPlaneComponent,
    pub dns: Dns,
    pub proxy: Proxy,
    #[serde(skip_serializing_if = "unset")]
    pub certificates_dir: String,
    #[serde(skip_serializing_if = "unset")]
    pub image_repository: String,
    #[serde(skip_serializing_if = "unset")]
    pub feature_gates: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "unset")]
    pub cluster_name: String,
    #[serde(skip_serializing_if = "unset")]
    pub encryption_algorithm: String,
    pub certificate_validity_period: Duration,
    pub ca_certificate_validity_period: Duration,
}

impl Default for ClusterConfiguration {
    fn default() -> Self {
        Self {
            etcd: Etcd { local: Some(LocalEtcd::default()), external: None },
            networking: Networking::default(),
            kubernetes_version: String::new(),
            control_plane_endpoint: String::new(),
            api_server: ApiServer::default(),
            controller_manager: ControlPlaneComponent::default(),
            scheduler: ControlPlaneComponent::default(),
            dns: Dns::default(),
            proxy: Proxy::default(),
            certificates_dir: DEFAULT_CERTIFICATES_DIR.to_owned(),
            image_repository: DEFAULT_IMAGE_REPOSITORY.to_owned(),
            feature_gates: BTreeMap::new(),
            cluster_name: "kubernetes".to_owned(),
            encryption_algorithm: "RSA-2048".to_owned(),
            certificate_validity_period: Duration::from_hours(24 * 365),
            ca_certificate_validity_period: Duration::from_hours(24 * 3650),
        }
    }
}

/// The settings of one static Pod.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlaneComponent {
    #[serde(skip_serializing_if = "unset")]
    pub extra_args: Vec<Arg>,
    #[serde(skip_serializing_if = "unset")]
    pub extra_volumes: Vec<HostPathMount>,
    #[serde(skip_serializing_if = "unset")]
    pub extra_envs: Vec<EnvVar>,
}

/// The API server's settings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiServer {
    #[serde(flatten)]
    pub component: ControlPlaneComponent,
    #[serde(rename = "certSANs", skip_serializing_if = "unset")]
    pub cert_sans: Vec<String>,
}

/// A path of the node, mounted into a static Pod.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostPathMount {
    pub name: String,
    pub host_path: String,
    pub mount_path: String,
    #[serde(skip_serializing_if = "unset")]
    pub read_only: bool,
    #[serde(skip_serializing_if = "unset")]
    pub path_type: String,
}

/// The cluster's subnets and domain. A dual-stack subnet is two CIDRs joined by a comma.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Networking {
    #[serde(skip_serializing_if = "unset")]
    pub service_subnet: String,
    #[serde(skip_serializing_if = "unset")]
    pub pod_subnet: String,
    #[serde(skip_serializing_if = "unset")]
    pub dns_domain: String,
}

impl Default for Networking {
    fn default() -> Self {
        Self {
            service_subnet: "10.96.0.0/12".to_owned(),
            pod_subnet: String::new(),
            dns_domain: "cluster.local".to_owned(),
        }
    }
}

/// The CoreDNS addon.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Dns {
    #[serde(skip_serializing_if = "unset")]
    pub image_repository: String,
    #[serde(skip_serializing_if = "unset")]
    pub image_tag: String,
    #[serde(skip_serializing_if = "unset")]
    pub disabled: bool,
}

/// The kube-proxy addon.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Proxy {
    #[serde(skip_serializing_if = "unset")]
    pub disabled: bool,
}

/// Which etcd the cluster uses. A valid config has exactly one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Etcd {
    #[serde(skip_serializing_if = "unset")]
    pub local: Option<LocalEtcd>,
    #[serde(skip_serializing_if = "unset")]
    pub external: Option<ExternalEtcd>,
}

/// An etcd member on each control plane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LocalEtcd {
    #[serde(skip_serializing_if = "unset")]
    pub image_repository: String,
    #[serde(skip_serializing_if = "unset")]
    pub image_tag: String,
    pub data_dir: String,
    #[serde(skip_serializing_if = "unset")]
    pub extra_args: Vec<Arg>,
    #[serde(skip_serializing_if = "unset")]
    pub extra_envs: Vec<EnvVar>,
    #[serde(rename = "serverCertSANs", skip_serializing_if = "unset")]
    pub server_cert_sans: Vec<String>,
    #[serde(rename = "peerCertSANs", skip_serializing_if = "unset")]
    pub peer_cert_sans: Vec<String>,
}

impl Default for LocalEtcd {
    fn default() -> Self {
        Self {
            image_repository: String::new(),
            image_tag: String::new(),
            data_dir: DEFAULT_ETCD_DATA_DIR.to_owned(),
            extra_args: Vec::new(),
            extra_envs: Vec::new(),
            server_cert_sans: Vec::new(),
            peer_cert_sans: Vec::new(),
        }
    }
}

/// An etcd that someone else runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExternalEtcd {
    pub endpoints: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub http_endpoints: Vec<String>,
    pub ca_file: String,
    pub cert_file: String,
    pub key_file: String,
}
