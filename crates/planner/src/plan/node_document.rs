//! The InitConfiguration or JoinConfiguration of a file, if it is about this node. One file often serves them all.

use kubewright_check::change::{FIXED_SETTING, UNKNOWN_NODE};
use kubewright_config::net::parse_ip;
use kubewright_config::{Documents, Kind, Patches, Taint};
use kubewright_finding::Span;
use kubewright_model::node::endpoint_of;
use kubewright_model::observed::Observed;
use kubewright_render::NodeSettings;

use super::Plan;

pub(super) struct NodeDocument {
    pub kind: Kind,
    pub patches: Option<(Patches, Span)>,
    written: NodeSettings,
    names_port: bool,
}

impl NodeDocument {
    /// The document that describes this node. The plan is told why another is passed over.
    pub fn find(seen: &Observed, documents: &Documents, plan: &mut Plan) -> Option<Self> {
        let join = documents.join.as_ref().map(|doc| Self {
            kind: Kind::Join,
            patches: doc.patches.clone().map(|patches| (patches, doc.span("patches.directory"))),
            written: NodeSettings::of_join(doc),
            names_port: doc.is_written("controlPlane.localAPIEndpoint.bindPort"),
        });
        let init = documents.init.as_ref().filter(|doc| doc.is_written("kind")).map(|doc| Self {
            kind: Kind::Init,
            patches: doc.patches.clone().map(|patches| (patches, doc.span("patches.directory"))),
            written: NodeSettings::of_init(doc),
            names_port: doc.is_written("localAPIEndpoint.bindPort"),
        });
        let (mut own, others): (Vec<_>, Vec<_>) = join.into_iter().chain(init).partition(|doc| doc.is_about(seen));
        own.truncate(1);
        for other in others.iter().filter(|_| own.is_empty()) {
            if other.is_about_nobody(seen) {
                plan.refuse(&UNKNOWN_NODE, format!(
                    "the {} has a name or address that no node has, and a node keeps both for life; reset and join it, or take the document out",
                    other.kind
                ));
            } else {
                plan.notes.push(format!("the {} describes another node, so it is not used", other.kind));
            }
        }
        own.pop().inspect(|document| document.weigh_fixed_fields(seen, plan))
    }

    /// `current`, with the fields that can change taken from the document.
    pub fn settings(&self, current: &NodeSettings) -> NodeSettings {
        let mut settings = NodeSettings { startup_timeout: self.written.startup_timeout, ..current.clone() };
        settings.registration.kubelet_extra_args.clone_from(&self.written.registration.kubelet_extra_args);
        settings
    }

    /// The taints that it lists, if it does. Without a list, a control plane has kubeadm's own.
    pub fn taints(&self) -> Option<&[Taint]> {
        self.written.registration.taints.as_deref()
    }

    fn address(&self) -> Option<std::net::IpAddr> {
        parse_ip(&self.written.endpoint.advertise_address).filter(|address| !address.is_unspecified())
    }

    fn is_about(&self, seen: &Observed) -> bool {
        let own_address = seen.node.endpoint.as_ref().and_then(|endpoint| parse_ip(&endpoint.advertise_address));
        let is_named = match self.written.registration.name.as_str() {
            "" => self.address().is_none_or(|address| Some(address) == own_address),
            name => name == seen.node.name,
        };
        is_named && self.written.is_control_plane == seen.node.is_control_plane()
    }

    /// Only a control plane sees every node.
    fn is_about_nobody(&self, seen: &Observed) -> bool {
        let name = self.written.registration.name.as_str();
        let endpoints = seen.mirrors.values().flat_map(|pods| pods.values().filter_map(endpoint_of));
        let has_address =
            |address| endpoints.map(|own| parse_ip(&own.advertise_address)).any(|own| own == Some(address));
        let is_known = if name.is_empty() {
            self.address().is_none_or(has_address)
        } else {
            seen.nodes.iter().any(|node| node["metadata"]["name"] == name)
        };
        seen.node.is_control_plane() && self.written.is_control_plane && !is_known
    }

    fn weigh_fixed_fields(&self, seen: &Observed, plan: &mut Plan) {
        let (registration, node) = (&self.written.registration, &seen.node);
        if let Some(own) = &node.endpoint {
            let moves = self.address().is_some_and(|address| Some(address) != parse_ip(&own.advertise_address));
            if moves || (self.names_port && self.written.endpoint.bind_port != own.bind_port) {
                plan.refuse(&FIXED_SETTING, "localAPIEndpoint cannot change: this node's kubeconfigs and etcd's member list hold it; reset and join the node");
            }
        }
        let real = |socket: &str| socket.replace("/var/run/", "/run/");
        if !registration.cri_socket.is_empty() && real(&registration.cri_socket) != real(&node.cri_socket) {
            plan.refuse(
                &FIXED_SETTING,
                format!(
                    "criSocket cannot change: the node's containers run at {}; drain, reset and join the node",
                    node.cri_socket
                ),
            );
        }
    }
}

/// The patches folder that a file names for any node. The others were likely made with one of the same path.
pub fn patches_folder(documents: &Documents) -> Option<&str> {
    let named = [documents.init.as_ref().map(|doc| &doc.patches), documents.join.as_ref().map(|doc| &doc.patches)];
    named.into_iter().flatten().flatten().map(|patches| patches.directory.as_str()).next()
}
