//! What kubewright remembers about each node, beyond what kubeadm stores.
//!
//! It is a ConfigMap of its own because Cluster API rewrites `kubeadm-config` and drops what it does not know.
//! A worker may write only its own Node, so its record is an annotation there.

mod format;
pub mod inputs;
mod record;

use std::collections::BTreeMap;

use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_render::Renderer;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use format::FormatError;
pub(crate) use format::from_versioned;
pub use record::{NodeRecord, OwnSettings};

use crate::journal::{self, ObjectChange};
use crate::stored::{self, LocalNode, NAMESPACE, Stored};
use crate::{Context, Result};

/// The ConfigMap in `kube-system` that holds the control planes' records.
pub const CONFIG_MAP: &str = "kubewright-state";
/// The annotation that holds a worker's record.
pub const ANNOTATION: &str = "kubewright.dev/state";
const NODE_KEY: &str = "node.";
const PREVIOUS_KEY: &str = "previous";
const FORMAT: u64 = 1;

/// The records that this node may read: a worker sees only its own.
#[derive(Debug, Clone, Default)]
pub struct State {
    /// By node. One that stock kubeadm made has none.
    pub records: BTreeMap<String, NodeRecord>,
    /// The config before the last change, which nodes that it has not reached still run.
    pub previous: Option<Previous>,
    /// The stored texts, by their keys in the ConfigMap.
    texts: BTreeMap<String, String>,
}

/// The shared documents, in the model's shape.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Previous {
    pub cluster: Value,
    pub kubelet: Option<Value>,
}

impl State {
    /// Reads the records that the node called `own` may. `nodes` are the Nodes whose annotations count.
    pub fn read(api: &Api, own: &str, is_control_plane: bool, nodes: &[Value]) -> Result<Self> {
        let mut texts = BTreeMap::new();
        for object in nodes {
            let (name, text) = (&object["metadata"]["name"], &object["metadata"]["annotations"][ANNOTATION]);
            texts.extend(name.as_str().zip(text.as_str()).map(|(name, text)| (node_key(name), text.to_owned())));
        }
        // Any worker can write its annotation, so what is there must not stop a command on another node.
        let own = node_key(own);
        texts.retain(|key, text| *key == own || parse::<NodeRecord>(key, text).is_ok());
        if is_control_plane {
            let map = api.get(Kind::CONFIG_MAP, NAMESPACE, CONFIG_MAP).context(format!("cannot read {CONFIG_MAP}"))?;
            texts.extend(map.and_then(|map| BTreeMap::deserialize(&map["data"]).ok()).unwrap_or_default());
        }
        let records = texts.iter().filter_map(|(key, text)| Some((key.strip_prefix(NODE_KEY)?, parse(key, text))));
        let records = records.map(|(name, record)| Ok((name.to_owned(), record?))).collect::<Result<_>>()?;
        let previous = texts.get(PREVIOUS_KEY).map(|text| parse(PREVIOUS_KEY, text)).transpose()?;
        Ok(Self { records, previous, texts })
    }

    /// The change that gives `node` this record.
    pub fn record_change(&self, node: &LocalNode, record: &NodeRecord) -> ObjectChange {
        let key = node_key(&node.name);
        if node.is_control_plane() {
            return self.key_change(&key, record);
        }
        let (before, after) = (worker(&node.name, self.texts.get(&key)), worker(&node.name, Some(&text_of(record))));
        ObjectChange::new(Some(before), Some(after))
    }

    /// The change that remembers the config which is about to be replaced.
    pub fn previous_change(&self, previous: &Previous) -> ObjectChange {
        self.key_change(PREVIOUS_KEY, previous)
    }

    /// Only one key is named, so that undoing it leaves other nodes' records alone.
    fn key_change(&self, key: &str, value: &impl Serialize) -> ObjectChange {
        let (before, after) = (config_map(key, self.texts.get(key)), config_map(key, Some(&text_of(value))));
        ObjectChange::new(Some(before), Some(after))
    }
}

/// Records the node that `renderer` has just set up, and keeps a copy of each file that its flags name.
/// Where the renderer's config differs from the stored one, that becomes the node's own settings.
///
/// `api` is the administrator's on a control plane and the kubelet's on a worker.
pub fn record_node(api: &Api, renderer: &Renderer<'_>) -> Result<()> {
    let stored = Stored::read_optional(api)?;
    let shared = stored.map(|Stored { cluster, kubelet, version, .. }| Renderer {
        cluster,
        kubelet,
        version,
        ..renderer.clone()
    });
    let inputs = inputs::of_node(renderer)?;
    let record = NodeRecord::new(renderer, shared.as_ref().unwrap_or(renderer), &inputs);
    inputs::keep_copies(&inputs)?;
    let (name, text) = (&renderer.node.registration.name, text_of(&record));
    let outcome = if renderer.node.is_control_plane {
        stored::merge_into(api, &config_map(&node_key(name), Some(&text)))
    } else {
        api.merge_patch(Kind::NODE, "", name, &worker(name, Some(&text))).map(drop)
    };
    outcome.context(format!("cannot record the settings of {name} in the cluster"))
}

/// Removes a node's record from the cluster, so that a later node of its name does not inherit it.
pub fn forget_node(api: &Api, name: &str) -> Result<()> {
    let outcome = if stored::is_control_plane() {
        api.merge_patch(Kind::CONFIG_MAP, NAMESPACE, CONFIG_MAP, &json!({"data": {node_key(name): null}}))
    } else {
        api.merge_patch(Kind::NODE, "", name, &json!({"metadata": {"annotations": {ANNOTATION: null}}}))
    };
    match outcome {
        Err(error) if error.is_not_found() => Ok(()),
        outcome => outcome.map(drop).context(format!("cannot remove the record of {name}")),
    }
}

/// Removes this node's journal and its copies of referenced files, which can hold keys. Backups of etcd stay.
pub fn forget_files() -> Result<()> {
    let remove = |folder| disk::remove_tree(folder).map(drop).context("cannot remove kubewright's state");
    [journal::FOLDER, inputs::COPIES].into_iter().try_for_each(remove)
}

/// A key has at most 253 characters, and so may a node's name.
fn node_key(name: &str) -> String {
    NODE_KEY.chars().chain(name.chars()).take(253).collect()
}

fn parse<T: serde::de::DeserializeOwned>(key: &str, text: &str) -> Result<T, FormatError> {
    from_versioned(&format!("the entry {key} of kubewright's state in the cluster"), text.as_bytes(), FORMAT)
}

fn text_of(value: &impl Serialize) -> String {
    let mut json = json!(value);
    json["format"] = json!(FORMAT);
    json.to_string()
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
        let text = text_of(&record);
        assert_eq!(parse::<NodeRecord>("node.a", &text).unwrap(), record);
        let later = parse::<NodeRecord>("node.a", &text.replace(r#""format":1"#, r#""format":2"#));
        assert!(matches!(later, Err(FormatError::Unknown { found: 2, .. })));
    }
}
