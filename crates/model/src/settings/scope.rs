//! Which nodes a setting matters to.

use kubewright_config::{ClusterConfiguration, Kind};

use super::Setting;

/// What it would mean for one node to have its own value of a setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SettingScope {
    /// Nothing: the setting is not this node's.
    Elsewhere,
    /// The node would run differently from the others, and the cluster would still work.
    Own,
    /// The cluster would break, for this reason.
    Shared(&'static str),
}

const NETWORK: SettingScope =
    SettingScope::Shared("addresses and names that one node hands out must be valid on all the others");
const ENDPOINT: SettingScope =
    SettingScope::Shared("every kubeconfig and API server certificate names the one endpoint");
const ENCRYPTION: SettingScope =
    SettingScope::Shared("each API server must be able to read what any other has encrypted");
const TOKENS: SettingScope =
    SettingScope::Shared("each API server must accept the service account tokens that any other has issued");
const STORAGE: SettingScope = SettingScope::Shared("all API servers must keep their data in the same place");

/// The ClusterConfiguration as a worker sees it. The first row that a setting is under counts.
const ON_ANY_NODE: &[(&str, SettingScope)] = &[
    ("networking", NETWORK),
    ("controlPlaneEndpoint", ENDPOINT),
    ("imageRepository", SettingScope::Own),
    ("featureGates", SettingScope::Own),
];

/// The rest, on a control plane. What is not here is the node's own.
const ON_A_CONTROL_PLANE: &[(&str, SettingScope)] = &[
    ("dns", SettingScope::Elsewhere),
    ("proxy", SettingScope::Elsewhere),
    ("caCertificateValidityPeriod", SettingScope::Elsewhere),
    ("etcd.external.endpoints", STORAGE),
    ("apiServer.extraArgs.etcd-prefix", STORAGE),
    ("apiServer.extraArgs.etcd-servers-overrides", STORAGE),
    ("apiServer.extraArgs.encryption-provider-config", ENCRYPTION),
    ("apiServer.extraArgs.api-audiences", TOKENS),
    ("apiServer.extraArgs.service-account-issuer", TOKENS),
    ("apiServer.extraArgs.service-account-key-file", TOKENS),
    ("apiServer.extraArgs.service-account-signing-key-file", TOKENS),
    ("apiServer.extraArgs.service-account-signing-endpoint", TOKENS),
    ("apiServer.extraArgs.service-cluster-ip-range", NETWORK),
    ("controllerManager.extraArgs.service-account-private-key-file", TOKENS),
    ("controllerManager.extraArgs.service-cluster-ip-range", NETWORK),
    ("controllerManager.extraArgs.cluster-cidr", NETWORK),
    ("controllerManager.extraArgs.allocate-node-cidrs", NETWORK),
    ("controllerManager.extraArgs.node-cidr-mask-size", NETWORK),
    ("controllerManager.extraArgs.node-cidr-mask-size-ipv4", NETWORK),
    ("controllerManager.extraArgs.node-cidr-mask-size-ipv6", NETWORK),
];

impl SettingScope {
    /// The reach of a setting of the document of `kind`, for a node of `cluster`.
    pub fn of(kind: Kind, setting: &Setting, cluster: &ClusterConfiguration, is_control_plane: bool) -> Self {
        let row = |rows: &[(&str, Self)]| rows.iter().find(|(name, _)| setting.is_under(name)).map(|(_, reach)| *reach);
        let other_etcd = if cluster.etcd.external.is_some() { "etcd.local" } else { "etcd.external" };
        match kind {
            Kind::Kubelet if setting.is_under("clusterDomain") => NETWORK,
            Kind::Kubelet => Self::Own,
            Kind::Cluster if !is_control_plane => row(ON_ANY_NODE).unwrap_or(Self::Elsewhere),
            Kind::Cluster if setting.is_under(other_etcd) => STORAGE,
            Kind::Cluster => row(ON_ANY_NODE).or(row(ON_A_CONTROL_PLANE)).unwrap_or(Self::Own),
            // kube-proxy is one DaemonSet with one config, and neither belongs to a node.
            _ => Self::Elsewhere,
        }
    }
}
