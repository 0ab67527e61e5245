//! What kubewright remembers about each node, beyond what kubeadm stores.
//!
//! It is a ConfigMap of its own because Cluster API rewrites `kubeadm-config` and drops what it does not know.
//! A worker may write only its own Node, so its record is an annotation there.

pub mod history;
pub mod inputs;
mod published;
mod record;
mod rendered;
mod texts;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use history::History;
pub use published::{records_with_texts, with_sealed_records};
pub use record::NodeRecord;
pub use rendered::Rendered;
pub use texts::Texts;

use crate::format::{FormatError, from_versioned, versioned};
use crate::journal::ObjectChange;
use crate::node::LocalNode;
use crate::objects::{Kind, NAMESPACE, Objects};
use crate::{Context, Result};

/// The ConfigMap in `kube-system` that holds the control planes' records.
pub const CONFIG_MAP: &str = "kubewright-state";
/// The annotation that holds a worker's record.
pub const ANNOTATION: &str = "kubewright.dev/state";
const NODE_KEY: &str = "node.";
const PREVIOUS_KEY: &str = "previous";
/// Format 1 published the text of patches and secrets.
const FORMAT: u64 = 2;

/// The records that this node may read: a worker sees only its own.
#[derive(Debug, Clone, Default)]
pub struct State {
    /// By node. One that stock kubeadm made has none.
    pub records: BTreeMap<String, NodeRecord>,
    /// The config before the last change, if format 1 was the last to write. [`History`] has taken its place.
    pub previous: Option<Previous>,
    /// The stored entries, by their keys in the ConfigMap.
    entries: BTreeMap<String, String>,
    /// What the records' digests stand for, as far as that is known.
    pub texts: Texts,
}

/// The shared documents, in the model's shape.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Previous {
    pub cluster: Value,
    pub kubelet: Option<Value>,
}

impl State {
    /// Reads the records that the node called `own` may. `nodes` are the Nodes whose annotations count.
    pub fn read(api: &dyn Objects, own: &str, is_control_plane: bool, nodes: &[Value]) -> Result<Self> {
        let mut entries = BTreeMap::new();
        for object in nodes {
            let (name, text) = (&object["metadata"]["name"], &object["metadata"]["annotations"][ANNOTATION]);
            entries.extend(name.as_str().zip(text.as_str()).map(|(name, text)| (node_key(name), text.to_owned())));
        }
        // Any worker can write its annotation, so what is there must not stop a command on another node.
        let own = node_key(own);
        entries.retain(|key, text| *key == own || parse::<NodeRecord>(key, text).is_ok());
        if is_control_plane {
            let map = api.get(Kind::CONFIG_MAP, NAMESPACE, CONFIG_MAP).context(format!("cannot read {CONFIG_MAP}"))?;
            entries.extend(map.and_then(|map| BTreeMap::deserialize(&map["data"]).ok()).unwrap_or_default());
        }
        let (mut records, mut texts) = (BTreeMap::new(), Texts::default());
        for (key, text) in &entries {
            if let Some(name) = key.strip_prefix(NODE_KEY) {
                records.insert(name.to_owned(), parse::<NodeRecord>(key, text)?.sealed(&mut texts));
            }
        }
        let previous = entries.get(PREVIOUS_KEY).map(|text| parse(PREVIOUS_KEY, text)).transpose()?;
        let mut state = Self { records, previous, entries, texts };
        state.open();
        Ok(state)
    }

    /// Puts each text that is known in the place of its digest.
    pub fn open(&mut self) {
        self.records.values_mut().for_each(|record| record.open(&self.texts));
    }

    /// The change that gives `node` this record. It is sealed on its way to the cluster.
    pub fn record_change(&self, node: &LocalNode, record: &NodeRecord) -> ObjectChange {
        let (name, is_control_plane) = (&node.name, node.is_control_plane());
        let before = holder(name, is_control_plane, self.entries.get(&node_key(name)));
        ObjectChange::new(Some(before), Some(record.as_object(name, is_control_plane)))
    }

    /// The change that removes [`State::previous`], once a history has taken it in.
    pub fn previous_removal(&self) -> Option<ObjectChange> {
        let before = config_map(PREVIOUS_KEY, Some(self.entries.get(PREVIOUS_KEY)?));
        Some(ObjectChange::new(Some(before), Some(config_map(PREVIOUS_KEY, None))))
    }
}

impl NodeRecord {
    /// The object that holds it, for the node of this name. It is not sealed yet.
    pub fn as_object(&self, name: &str, is_control_plane: bool) -> Value {
        holder(name, is_control_plane, Some(&versioned(self, FORMAT)))
    }
}

/// The key of a node's record in the ConfigMap. A key has at most 253 characters, and so may a node's name.
pub fn node_key(name: &str) -> String {
    NODE_KEY.chars().chain(name.chars()).take(253).collect()
}

fn parse<T: serde::de::DeserializeOwned>(key: &str, text: &str) -> Result<T, FormatError> {
    from_versioned(&format!("the entry {key} of kubewright's state in the cluster"), text.as_bytes(), FORMAT)
}

/// Only one key is named, so that undoing a change of it leaves other nodes' records alone.
fn holder(name: &str, is_control_plane: bool, text: Option<&String>) -> Value {
    if is_control_plane { config_map(&node_key(name), text) } else { worker(name, text) }
}

fn config_map(key: &str, text: Option<&String>) -> Value {
    let data: BTreeMap<_, _> = text.map(|text| (key, text)).into_iter().collect();
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CONFIG_MAP, "namespace": NAMESPACE}, "data": data})
}

fn worker(name: &str, text: Option<&String>) -> Value {
    let annotations: BTreeMap<_, _> = text.map(|text| (ANNOTATION, text)).into_iter().collect();
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "annotations": annotations}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_carries_its_format_and_a_later_one_is_refused() {
        let record = NodeRecord { files: [("/a".into(), "sha256:0".into())].into(), ..NodeRecord::default() };
        let text = versioned(&record, FORMAT);
        assert_eq!(parse::<NodeRecord>("node.a", &text).unwrap(), record);
        let later = parse::<NodeRecord>("node.a", &text.replace(r#""format":2"#, r#""format":3"#));
        assert!(matches!(later, Err(FormatError::Unknown { found: 3, .. })));
    }
}
