//! Settings that several rules reason from, each given only where it is known.

use std::net::IpAddr;

use ipnet::IpNet;
use kubewright_config::{DEFAULT_API_PORT, Doc, Kind, net};
use kubewright_finding::Span;
use kubewright_render::objects::Addon;
use kubewright_yaml::Node;

use super::{Command, FlagSet, Subject};

/// The path of the Service subnets in ClusterConfiguration.
pub const SERVICE_SUBNET: &str = "networking.serviceSubnet";
/// The path of the Pod subnets in ClusterConfiguration.
pub const POD_SUBNET: &str = "networking.podSubnet";

/// A string that the user wrote, and that is neither empty nor a placeholder.
#[derive(Debug, Clone, Copy)]
pub struct Written<'a> {
    pub text: &'a str,
    pub node: &'a Node,
}

impl Written<'_> {
    /// Where it stands.
    pub fn span(&self) -> Span {
        self.node.span.clone()
    }
}

/// Where one control plane's API server is reached.
#[derive(Debug, Clone)]
pub struct Endpoint {
    /// `Init` or `Join`.
    pub kind: Kind,
    pub address: Option<(IpAddr, Span)>,
    /// The written port or the default, unless it cannot be known.
    pub port: Option<u16>,
    pub port_span: Option<Span>,
}

impl<'a> Subject<'a> {
    /// What the user wrote at `path` of a document, in the shape of v1beta4.
    pub fn node(&self, kind: Kind, path: &str) -> Option<&'a Node> {
        self.documents.written(kind)?.at(path).filter(|node| !node.is_null())
    }

    /// The known string at `path` of a document.
    pub fn written(&self, kind: Kind, path: &str) -> Option<Written<'a>> {
        self.known(self.node(kind, path)?)
    }

    /// The known strings of the list at `path` of a document.
    pub fn written_items(&self, kind: Kind, path: &str) -> impl Iterator<Item = Written<'a>> + use<'a, '_> {
        self.node(kind, path).map(Node::items).unwrap_or_default().iter().filter_map(|item| self.known(item))
    }

    /// The string that `node` holds, if it is known.
    pub fn known(&self, node: &'a Node) -> Option<Written<'a>> {
        node.as_str().filter(|text| !text.is_empty() && !self.is_unknown(text)).map(|text| Written { text, node })
    }

    /// The subnets at [`SERVICE_SUBNET`] or [`POD_SUBNET`], the default included. None, if they are unknown.
    pub fn subnets(&self, field: &str) -> Vec<IpNet> {
        let Some(cluster) = self.documents.cluster.as_ref().filter(|doc| !doc.is_unknown(field)) else {
            return Vec::new();
        };
        let networking = &cluster.networking;
        let text = if field == POD_SUBNET { &networking.pod_subnet } else { &networking.service_subnet };
        net::parse_cidrs(text).unwrap_or_default()
    }

    /// The kubelet's flags: a set for `init` and one for `join`.
    pub fn kubelets(&self) -> impl Iterator<Item = &FlagSet<'a>> {
        self.flag_sets().iter().filter(|set| set.kind != Kind::Cluster)
    }

    /// The control planes that the documents make. `init` makes one even with no InitConfiguration.
    pub fn endpoints(&self) -> Vec<Endpoint> {
        let first = match &self.documents.init {
            Some(init) => Some(self.endpoint(Kind::Init, init, "localAPIEndpoint")),
            None => (self.serves(Command::Init) && self.documents.cluster.is_some()).then(|| Endpoint {
                kind: Kind::Init,
                address: None,
                port: self.default_port(),
                port_span: None,
            }),
        };
        let joining = self.documents.join.as_ref().filter(|join| join.control_plane.is_some());
        first
            .into_iter()
            .chain(joining.map(|join| self.endpoint(Kind::Join, join, "controlPlane.localAPIEndpoint")))
            .collect()
    }

    fn endpoint<T>(&self, kind: Kind, doc: &Doc<T>, field: &str) -> Endpoint {
        let address = self.written(kind, &format!("{field}.advertiseAddress"));
        let address = address.and_then(|written| Some((net::parse_ip(written.text)?, written.span())));
        let path = format!("{field}.bindPort");
        let written = self.node(kind, &path).filter(|node| node.to_json() != 0);
        let port = match written {
            _ if doc.is_unknown(&path) => None,
            Some(node) => node.to_json().as_u64().and_then(|port| port.try_into().ok()),
            None => self.default_port(),
        };
        let address = address.filter(|(address, _)| !address.is_unspecified());
        Endpoint { kind, address, port, port_span: written.map(|node| node.span.clone()) }
    }

    /// Under Cluster API, a Cluster that is not in the file may set another.
    fn default_port(&self) -> Option<u16> {
        self.cluster_api().is_none_or(|object| object.cluster.is_some()).then_some(DEFAULT_API_PORT)
    }

    /// Where the config tells kubeadm not to install an addon.
    pub fn skips(&self, addon: Addon) -> Option<Span> {
        let mut phases = self.written_items(Kind::Init, "skipPhases");
        let by_phase = phases.find(|phase| phase.text == "addon" || phase.text == addon.phase());
        let switch = addon.switch();
        let by_switch = || self.node(Kind::Cluster, switch).filter(|node| node.to_json() == true);
        by_phase.map(|phase| phase.node).or_else(by_switch).map(|node| node.span.clone())
    }
}
