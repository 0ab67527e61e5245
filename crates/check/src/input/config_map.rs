//! The ConfigMaps in which a running cluster keeps its config, as `kubectl get -o yaml` dumps them.

use kubewright_finding::Finding;
use kubewright_gce_conf::GceConf;
use kubewright_yaml::{Document, Entry, Node};

use super::{Unit, embedded, plain, text};
use crate::{Command, Origin};

/// The start of each ConfigMap's name, and the key that holds its document.
const STORED: [(&str, &str); 3] =
    [("kubeadm-config", "ClusterConfiguration"), ("kubelet-config", "kubelet"), ("kube-proxy", "config.conf")];

pub(super) fn units(documents: &[Document], findings: &mut Vec<Finding>) -> Vec<Unit> {
    let strings = documents.iter().filter_map(|document| stored(&document.root));
    let mut units = plain::group(strings.flat_map(|string| embedded(string, findings)).collect());
    for context in units.iter_mut().map(|unit| &mut unit.context) {
        (context.origin, context.commands) = (Origin::ConfigMap, vec![Command::Join, Command::Upgrade]);
    }
    units
}

/// Whether a ConfigMap holds a stored document, or a cloud config.
pub(super) fn is_examined(root: &Node) -> bool {
    let is_for_gce =
        |entry: &Entry| entry.key.ends_with("gce.conf") || entry.value.as_str().is_some_and(GceConf::recognises);
    let entries = root.get("data").map(Node::entries).unwrap_or_default();
    stored(root).is_some() || text(root, "kind") == "ConfigMap" && entries.iter().any(is_for_gce)
}

/// Whether `key` is one that kubeadm wrote into a dumped ConfigMap.
pub(super) fn is_stored(root: &Node, key: &str) -> bool {
    key == "ClusterStatus"
        || stored(root).is_some_and(|stored| root.get("data").and_then(|data| data.get(key)) == Some(stored))
}

fn stored(root: &Node) -> Option<&Node> {
    let name = text(root, "metadata.name");
    let (_, key) = STORED.iter().find(|(start, _)| text(root, "kind") == "ConfigMap" && name.starts_with(start))?;
    root.get("data")?.get(key)
}
