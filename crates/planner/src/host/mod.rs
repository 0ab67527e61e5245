//! What an Inventory asks of one host, in the form in which that travels to it.

mod files;
mod masked;

use std::net::IpAddr;

use kubewright_catalog::Release;
use kubewright_config::inventory::Host;
use kubewright_config::net::parse_ip;
use kubewright_config::{
    Arg, Doc, Documents, InitConfiguration, JoinConfiguration, JoinControlPlane, Kind, NodeRegistration, Patches,
    Timeouts, stored_api, to_versioned,
};
use kubewright_finding::Span;
use kubewright_model::observed::{Observed, startup_timeout};
use kubewright_yaml::Node;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use files::SentFile;
pub(crate) use files::documents;
pub use masked::{has_masks, unmask};

const NODE_IP: &str = "node-ip";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostSpec {
    pub host: Host,
    /// The file's InitConfiguration, with this host's name, taints and kubelet flags.
    pub settings: InitConfiguration,
    pub files: Vec<SentFile>,
    /// Their paths are relative to the node's patches folder.
    pub patches: Vec<SentFile>,
}

impl HostSpec {
    /// Gives `documents` the one that describes this node of a running cluster.
    pub fn describe_member(&self, seen: &Observed, documents: &mut Documents) {
        let mut settings = self.settings_with_patches(&self.patches_folder(seen));
        let flags = &mut settings.node_registration.kubelet_extra_args;
        masked::unmask_flags(flags, &seen.local.kubelet_flags);
        // The flag that it was given as it joined stays.
        let recorded = seen.record(&seen.node.name).kubelet_extra_args;
        if Arg::last_value(&recorded, NODE_IP).is_some_and(|own| parse_ip(own) == parse_ip(&self.host.address)) {
            add_node_ip(flags, &self.host.address);
        }
        let limit = &mut settings.timeouts.control_plane_component_health_check;
        if *limit == Timeouts::default().control_plane_component_health_check {
            *limit = startup_timeout(seen.local.manifests.values()).unwrap_or(*limit);
        }
        settings.local_api_endpoint = seen.node.endpoint.clone().unwrap_or_default();
        (documents.init, documents.join) = (None, None);
        if seen.node.is_control_plane() {
            documents.init = Some(self.doc(Kind::Init, settings, seen.stored.release));
        } else {
            (documents.cluster, documents.kube_proxy) = (None, None);
            documents.join = Some(self.doc(Kind::Join, self.as_join(settings), seen.stored.release));
        }
    }

    /// The settings of a new node at `address`. The kubelet would take `default_address` by itself.
    pub fn of_newcomer(&self, address: Option<IpAddr>, default_address: Option<IpAddr>) -> InitConfiguration {
        let mut settings = self.settings_with_patches(&self.default_patches_folder());
        let endpoint = &mut settings.local_api_endpoint;
        if let Some(address) = address.filter(|_| endpoint.advertise_address.is_empty()) {
            endpoint.advertise_address = address.to_string();
        }
        if address.is_some() && address != default_address && address == parse_ip(&self.host.address) {
            add_node_ip(&mut settings.node_registration.kubelet_extra_args, &self.host.address);
        }
        settings
    }

    /// The same settings for `join`, which has yet to be told how to find the cluster.
    pub fn as_join(&self, settings: InitConfiguration) -> JoinConfiguration {
        let InitConfiguration { node_registration, local_api_endpoint, patches, timeouts, .. } = settings;
        let control_plane =
            self.host.is_control_plane().then(|| JoinControlPlane { local_api_endpoint, ..Default::default() });
        JoinConfiguration { node_registration, control_plane, patches, timeouts, ..Default::default() }
    }

    /// What findings call the place of this host's settings.
    pub fn origin(&self) -> String {
        format!("the Inventory's host {}", self.host.name)
    }

    /// A document as if the user had written it.
    pub fn doc<T: Serialize>(&self, kind: Kind, value: T, release: Release) -> Doc<T> {
        let written = Node::from_json(&versioned(kind, &value, release), &Span::unwritten(&self.origin()));
        Doc { value, api: stored_api(release), written, templated: false }
    }

    fn settings_with_patches(&self, folder: &str) -> InitConfiguration {
        let sent = (!self.patches.is_empty()).then(|| Patches { directory: folder.to_owned() });
        let node_registration =
            NodeRegistration { name: self.host.name.clone(), ..self.settings.node_registration.clone() };
        InitConfiguration {
            patches: sent.or(self.settings.patches.clone()),
            node_registration,
            ..self.settings.clone()
        }
    }
}

/// A document in the API version that the release reads.
pub fn versioned(kind: Kind, value: &impl Serialize, release: Release) -> Value {
    let mut document = to_versioned(kind, value, stored_api(release), release);
    if let Some(Value::Object(registration)) = document.get_mut("nodeRegistration") {
        registration.retain(|_, value| *value != json!(null));
    }
    document
}

/// A cloud's controller chooses the address itself.
fn add_node_ip(flags: &mut Vec<Arg>, address: &str) {
    if Arg::last_value(flags, NODE_IP).is_none() && Arg::last_value(flags, "cloud-provider").is_none() {
        flags.push(Arg::new(NODE_IP, address));
    }
}
