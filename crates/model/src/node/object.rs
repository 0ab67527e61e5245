//! What a Node object says of its node.

use serde_json::Value;

use crate::json::{items, text};

/// Where kubeadm looks for the CRI socket, unless the node has an instance config.
pub const SOCKET_ANNOTATION: &str = "kubeadm.alpha.kubernetes.io/cri-socket";

pub fn name(node: &Value) -> &str {
    text(node, "/metadata/name")
}

pub fn is_ready(node: &Value) -> bool {
    items(node, "/status/conditions").iter().any(|each| each["type"] == "Ready" && each["status"] == "True")
}

pub fn internal_addresses(node: &Value) -> impl Iterator<Item = &str> {
    let internal = items(node, "/status/addresses").iter().filter(|address| address["type"] == "InternalIP");
    internal.filter_map(|address| address["address"].as_str())
}
