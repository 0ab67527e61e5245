//! What hosts tell of themselves and of their cluster. No key or file is among it.

use kubewright_catalog::Version;
use kubewright_config::CONTROL_PLANE_ROLE;
use kubewright_config::inventory::{Host, Role};
use kubewright_model::json::text;
use kubewright_model::node::object;
use kubewright_model::timers::Timers;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::drain::CORDONED;
use super::marks::Marks;

/// One machine, as it is without asking any API server.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostFacts {
    /// The same by whatever name the machine is reached.
    pub identity: String,
    /// As `uname -m` gives it.
    pub architecture: String,
    pub state: HostState,
    pub has_systemd: bool,
    pub has_package_manager: bool,
    /// The installed one, on a machine that is no node yet.
    pub kubelet: Option<Version>,
    /// One answers or is installed, on a machine that is no node yet.
    pub has_runtime: bool,
    pub timers: Timers,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HostState {
    #[default]
    Bare,
    /// Its `init` has not finished.
    Initialising,
    /// Its `join` has not finished.
    Joining,
    Member(Member),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub name: String,
    pub role: Role,
    /// The pins of the CAs that it trusts, by which its cluster is known.
    pub authorities: Vec<String>,
    /// That of its API server's manifest.
    pub version: Option<Version>,
}

/// The cluster, as an administrator sees it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterFacts {
    /// The stored one.
    pub version: Version,
    pub has_stacked_etcd: bool,
    /// The URL at which nodes reach it.
    pub endpoint: String,
    /// `controlPlaneEndpoint`, as it is stored.
    pub stored_endpoint: String,
    /// A move of the endpoint has begun, and has not ended.
    pub is_moving: bool,
    /// That of an API server which answers, if the endpoint does not.
    pub detour: Option<String>,
    pub nodes: Vec<NodeEntry>,
}

/// A Node in brief.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeEntry {
    pub name: String,
    /// Empty if it has no InternalIP.
    pub address: String,
    pub role: Role,
    pub is_linux: bool,
    pub is_ready: bool,
    pub is_cordoned: bool,
    /// It was kubewright that cordoned it.
    pub is_drained: bool,
    pub kubelet: Option<Version>,
    pub marks: Marks,
    /// Those that an Inventory last gave it.
    pub given: Option<Marks>,
}

impl HostFacts {
    pub fn member(&self) -> Option<&Member> {
        if let HostState::Member(member) = &self.state { Some(member) } else { None }
    }
}

impl Member {
    pub fn shares_cluster_with(&self, other: &Self) -> bool {
        self.authorities.iter().any(|pin| other.authorities.contains(pin))
    }
}

impl NodeEntry {
    pub fn of(node: &Value) -> Self {
        let is_control_plane = node["metadata"]["labels"].get(CONTROL_PLANE_ROLE).is_some();
        let is_cordoned = node["spec"]["unschedulable"] == true;
        Self {
            name: object::name(node).to_owned(),
            address: object::internal_addresses(node).next().unwrap_or_default().to_owned(),
            role: if is_control_plane { Role::ControlPlane } else { Role::Worker },
            is_linux: text(node, "/status/nodeInfo/operatingSystem") != "windows",
            is_ready: object::is_ready(node),
            is_cordoned,
            is_drained: is_cordoned && node["metadata"]["annotations"].get(CORDONED).is_some(),
            kubelet: text(node, "/status/nodeInfo/kubeletVersion").parse().ok(),
            marks: Marks::of_node(node),
            given: Marks::given_to(node),
        }
    }

    /// The node as an Inventory would list it.
    pub fn as_host(&self) -> Host {
        Host { name: self.name.clone(), address: self.address.clone(), role: self.role, ..Host::default() }
    }
}
