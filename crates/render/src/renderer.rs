//! What is rendered from: a cluster's settings, one node's, and the facts of its machine.

use std::collections::BTreeMap;
use std::net::IpAddr;

use kubewright_catalog::{Catalog, Component, Release, Version};
use kubewright_config::net::{join_host_port, parse_cidrs, parse_endpoint, parse_ip};
use kubewright_config::{
    ApiEndpoint, ClusterConfiguration, Doc, Documents, Duration, InitConfiguration, JoinConfiguration,
    NodeRegistration, Taint,
};
use kubewright_finding::{Finding, Span};
use serde_json::Value;

use crate::{Disk, EtcdMember, Patches, Quirk, Result, Tokens, paths};

const DEFAULT_CRI_SOCKET: &str = "unix:///var/run/containerd/containerd.sock";

/// Renders one node of one cluster. Its fields may be changed between calls.
#[derive(Clone)]
pub struct Renderer<'a> {
    /// With `kubernetesVersion` and the endpoint's port settled, as `kubeadm-config` stores them.
    pub cluster: Doc<ClusterConfiguration>,
    /// The KubeletConfiguration that the user wrote or the cluster stores. Defaults are added to it.
    pub kubelet: Option<Value>,
    /// As for `kubelet`.
    pub kube_proxy: Option<Value>,
    pub version: Version,
    pub release: Release,
    pub node: NodeSettings,
    /// Empty until the caller [reads](Patches::read) them.
    pub patches: Patches,
    /// Empty until the issuer or the audiences of a running cluster change.
    pub tokens: Tokens,
    pub host: HostFacts,
    pub disk: &'a dyn Disk,
}

/// What an InitConfiguration or a JoinConfiguration says about its node.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeSettings {
    pub registration: NodeRegistration,
    pub is_control_plane: bool,
    /// Means nothing on a worker.
    pub endpoint: ApiEndpoint,
    /// How long a component may take to start.
    pub startup_timeout: Duration,
    /// Every member, this one included, of the etcd cluster that the node joins. Empty on the first node.
    pub etcd_members: Vec<EtcdMember>,
}

/// What a machine knows of itself, beyond its disk. The default knows nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HostFacts {
    /// In lower case.
    pub hostname: String,
    /// The address of the interface that has the default route.
    pub default_address: Option<IpAddr>,
    /// The URL of the one container runtime that answers.
    pub cri_socket: Option<String>,
    /// See [`HostFacts::proxy_variables`].
    pub proxy_env: BTreeMap<String, String>,
    /// systemd-resolved is active, so `/etc/resolv.conf` names an address that pods cannot reach.
    pub systemd_resolved: bool,
    /// What the kubelet's `instance-config.yaml` holds, on a node that keeps it. `init` and `join` write a new one.
    pub kubelet_instance_config: Value,
}

/// A file that should exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub path: String,
    pub text: String,
    /// Permission bits.
    pub mode: u32,
}

impl HostFacts {
    /// The variables of an environment that kubeadm hands on to the control plane and to kube-proxy.
    pub fn proxy_variables(environment: impl IntoIterator<Item = (String, String)>) -> BTreeMap<String, String> {
        let is_proxy = |(name, value): &(String, String)| name.to_lowercase().ends_with("_proxy") && !value.is_empty();
        environment.into_iter().filter(is_proxy).collect()
    }
}

impl NodeSettings {
    /// The first node.
    pub fn of_init(init: &InitConfiguration) -> Self {
        Self {
            registration: init.node_registration.clone(),
            is_control_plane: true,
            endpoint: init.local_api_endpoint.clone(),
            startup_timeout: init.timeouts.control_plane_component_health_check,
            etcd_members: Vec::new(),
        }
    }

    /// A joining node.
    pub fn of_join(join: &JoinConfiguration) -> Self {
        Self {
            registration: join.node_registration.clone(),
            is_control_plane: join.control_plane.is_some(),
            endpoint: join.control_plane.as_ref().map(|own| own.local_api_endpoint.clone()).unwrap_or_default(),
            startup_timeout: join.timeouts.control_plane_component_health_check,
            etcd_members: Vec::new(),
        }
    }

    /// The node of the InitConfiguration, else that of the JoinConfiguration, else a first node with defaults.
    pub fn of(documents: &Documents) -> Self {
        match (&documents.init, &documents.join) {
            (Some(init), _) => Self::of_init(init),
            (None, Some(join)) => Self::of_join(join),
            (None, None) => Self::of_init(&InitConfiguration::default()),
        }
    }

    /// Fills in what kubeadm takes from the machine. An address that nobody knows stays empty.
    pub fn complete(&mut self, host: &HostFacts) {
        let registration = &mut self.registration;
        if registration.name.is_empty() {
            registration.name.clone_from(&host.hostname);
        }
        if registration.cri_socket.is_empty() {
            registration.cri_socket = host.cri_socket.clone().unwrap_or_else(|| DEFAULT_CRI_SOCKET.to_owned());
        }
        if self.is_control_plane {
            registration.taints.get_or_insert_with(|| vec![Taint::control_plane()]);
        }
        let address = &mut self.endpoint.advertise_address;
        let written = parse_ip(address);
        let is_open = address.is_empty() || written.is_some_and(|ip| ip.is_unspecified());
        if let Some(ip) = if is_open { host.default_address } else { written } {
            *address = ip.to_string();
        }
    }
}

impl<'a> Renderer<'a> {
    /// Renders `node` in the cluster that `documents` describe. A document that is absent counts as its defaults.
    pub fn new(
        documents: &Documents,
        mut node: NodeSettings,
        version: &Version,
        host: HostFacts,
        disk: &'a dyn Disk,
    ) -> Self {
        node.complete(&host);
        let mut cluster = documents.cluster.clone().unwrap_or_default();
        let settings = &mut cluster.value;
        settings.kubernetes_version = version.to_string();
        if let Some((name, None)) = parse_endpoint(&settings.control_plane_endpoint) {
            settings.control_plane_endpoint = join_host_port(name, node.endpoint.bind_port);
        }
        Self {
            cluster,
            kubelet: documents.kubelet.as_ref().map(|doc| doc.value.clone()),
            kube_proxy: documents.kube_proxy.as_ref().map(|doc| doc.value.clone()),
            version: version.clone(),
            release: Catalog::current().release(version.minor()),
            node,
            patches: Patches::default(),
            tokens: Tokens::default(),
            host,
            disk,
        }
    }

    /// The same config at another version.
    pub fn at_version(&self, version: &Version) -> Self {
        let release = Catalog::current().release(version.minor());
        let mut renderer = Self { version: version.clone(), release, ..self.clone() };
        renderer.cluster.value.kubernetes_version = version.to_string();
        renderer
    }

    /// Whether this release's kubeadm has the quirk.
    pub fn has(&self, quirk: Quirk) -> bool {
        // The patch number of a neighbouring release's kubeadm is unknown.
        let minor = self.release.minor();
        quirk.holds_at(minor, if minor == self.version.minor() { self.version.patch } else { 0 })
    }

    /// Whether one of kubeadm's own feature gates is on. One that is not set and that the release lacks is off.
    pub fn gate(&self, name: &str) -> bool {
        let default = || self.release.gate(Component::Kubeadm, name).is_some_and(|gate| gate.default);
        self.cluster.feature_gates.get(name).copied().unwrap_or_else(default)
    }

    /// `host:port` of this node's API server.
    pub fn local_endpoint(&self) -> String {
        join_host_port(&self.node.endpoint.advertise_address, self.node.endpoint.bind_port)
    }

    /// `host:port` at which nodes and users reach the cluster.
    pub fn cluster_endpoint(&self) -> String {
        let shared = &self.cluster.control_plane_endpoint;
        if shared.is_empty() { self.local_endpoint() } else { shared.clone() }
    }

    /// The address of the `kubernetes` Service.
    pub(crate) fn api_service_address(&self) -> Option<IpAddr> {
        self.service_address(1)
    }

    /// The address of the `kube-dns` Service.
    pub fn dns_service_address(&self) -> Option<IpAddr> {
        self.service_address(10)
    }

    /// A file of `certificatesDir`, such as `etcd/ca.crt`.
    pub fn pki_path(&self, name: &str) -> String {
        paths::join(&self.cluster.certificates_dir, name)
    }

    fn service_address(&self, offset: u32) -> Option<IpAddr> {
        let subnet = *parse_cidrs(&self.cluster.networking.service_subnet)?.first()?;
        let address = match subnet.network() {
            IpAddr::V4(first) => IpAddr::V4(first.to_bits().checked_add(offset)?.into()),
            IpAddr::V6(first) => IpAddr::V6(first.to_bits().checked_add(offset.into())?.into()),
        };
        subnet.contains(&address).then_some(address)
    }

    pub(crate) fn is_ipv6(&self) -> bool {
        parse_ip(&self.node.endpoint.advertise_address).is_some_and(|address| address.is_ipv6())
    }

    pub(crate) fn loopback(&self) -> &'static str {
        if self.is_ipv6() { "::1" } else { "127.0.0.1" }
    }
}

pub(crate) fn to_yaml(value: &Value) -> Result<String> {
    kubewright_yaml::to_yaml(value).map_err(unwritable)
}

pub(crate) fn unwritable(error: impl ToString) -> Box<Finding> {
    Box::new(Finding::error(kubewright_config::rule::INVALID_VALUE, Span::unwritten("output"), error.to_string()))
}
