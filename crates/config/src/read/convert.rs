//! Moves the trees of v1beta2 and v1beta3 to the shape of v1beta4, keeping every value's place.

use kubewright_yaml::{Entry, Node, Value};

use super::header::Header;
use crate::{ApiVersion, Doc, Documents, Kind};

/// Where flags are, in whichever document. They were maps before v1beta4.
pub const FLAG_FIELDS: [&str; 5] = [
    "apiServer.extraArgs",
    "controllerManager.extraArgs",
    "scheduler.extraArgs",
    "etcd.local.extraArgs",
    "nodeRegistration.kubeletExtraArgs",
];

/// Converts in place, and gives `timeoutForControlPlane`, which belongs to another document now.
pub(super) fn to_v1beta4(header: Header, root: &mut Node) -> Option<Node> {
    if header.api == ApiVersion::V1Beta4 || matches!(header.kind, Kind::Kubelet | Kind::KubeProxy) {
        return None;
    }
    for path in FLAG_FIELDS {
        root.at_mut(path).into_iter().for_each(flag_map_to_list);
    }
    if let Some(timeout) = root.at_mut("discovery").and_then(|discovery| discovery.remove("timeout")) {
        root.set("timeouts.discovery", timeout.value);
    }
    Some(root.at_mut("apiServer")?.remove("timeoutForControlPlane")?.value)
}

pub(super) fn move_control_plane_timeout(timeout: Node, documents: &mut Documents) {
    const PATH: &str = "timeouts.controlPlaneComponentHealthCheck";
    let Some(duration) = timeout.as_str().and_then(|text| text.parse().ok()) else { return };
    // A file that only joins gains no InitConfiguration from this.
    if documents.init.is_none() && documents.join.is_some() {
        return;
    }
    let api = documents.cluster.as_ref().map_or(ApiVersion::V1Beta3, |cluster| cluster.api);
    let init = documents.init.get_or_insert_with(|| {
        let written = Node { value: Value::Map(Vec::new()), span: timeout.span.clone() };
        Doc { api, written, ..Doc::default() }
    });
    if !init.is_written(PATH) {
        init.value.timeouts.control_plane_component_health_check = duration;
        init.written.set(PATH, timeout);
    }
}

/// Turns a map of flags into the list of names and values, sorted by name, that v1beta4 has.
pub fn flag_map_to_list(flags: &mut Node) {
    if let Value::Map(entries) = &mut flags.value {
        entries.sort_by(|a, b| a.key.cmp(&b.key));
        flags.value = Value::List(entries.drain(..).map(flag).collect());
    }
}

fn flag(entry: Entry) -> Node {
    let span = entry.key_span.through(&entry.value.span);
    let name = Node { value: Value::String(entry.key), span: entry.key_span.clone() };
    let field = |key: &str, value: Node| Entry { key: key.to_owned(), key_span: entry.key_span.clone(), value };
    Node { value: Value::Map(vec![field("name", name), field("value", entry.value)]), span }
}
