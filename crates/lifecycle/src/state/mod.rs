//! What kubewright remembers about each node, beyond what kubeadm stores.
//!
//! It is a ConfigMap of its own because Cluster API rewrites `kubeadm-config` and drops what it does not know.
//! A worker may write only its own Node, so its record is an annotation there.

mod format;
pub mod history;
pub mod inputs;
mod published;
mod record;
mod rendered;
mod texts;

use std::collections::BTreeMap;

use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_render::Renderer;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use format::FormatError;
pub(crate) use format::{from_versioned, versioned};
pub use history::History;
pub(crate) use published::sealed;
#[cfg(test)]
pub(crate) use published::with_sealed_records;
pub use record::{NodeRecord, OwnSettings};
pub use rendered::Rendered;
pub use texts::Texts;

use crate::journal::{self, ObjectChange};
use crate::stored::{self, LocalNode, NAMESPACE, Stored};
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
    pub fn read(api: &Api, own: &str, is_control_plane: bool, nodes: &[Value]) -> Result<Self> {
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

    /// The change that gives `node` this record. It is [`sealed`] on its way to the cluster.
    pub fn record_change(&self, node: &LocalNode, record: &NodeRecord) -> ObjectChange {
        let key = node_key(&node.name);
        let [before, after] = [self.entries.get(&key), Some(&versioned(record, FORMAT))].map(|text| {
            // Only one key is named, so that undoing it leaves other nodes' records alone.
            Some(if node.is_control_plane() { config_map(&key, text) } else { worker(&node.name, text) })
        });
        ObjectChange::new(before, after)
    }

    /// The change that removes [`State::previous`], once a history has taken it in.
    pub fn previous_removal(&self) -> Option<ObjectChange> {
        let before = config_map(PREVIOUS_KEY, Some(self.entries.get(PREVIOUS_KEY)?));
        Some(ObjectChange::new(Some(before), Some(config_map(PREVIOUS_KEY, None))))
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
    let inputs = inputs::of_node(renderer, |component| renderer.pod(component).unwrap_or_default());
    let record = NodeRecord::new(renderer, shared.as_ref().unwrap_or(renderer), &inputs);
    inputs::keep_copies(&inputs)?;
    Rendered::keep_written(renderer)?;
    let (name, text) = (&renderer.node.registration.name, versioned(&record, FORMAT));
    let outcome = if renderer.node.is_control_plane {
        stored::merge_into(api, &sealed(&config_map(&node_key(name), Some(&text)))?)
    } else {
        api.merge_patch(Kind::NODE, "", name, &sealed(&worker(name, Some(&text)))?).map(drop)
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
    crate::apply::disarm()?;
    [journal::FOLDER, inputs::COPIES, texts::FOLDER, rendered::PATH].into_iter().try_for_each(remove)
}

/// A key has at most 253 characters, and so may a node's name.
fn node_key(name: &str) -> String {
    NODE_KEY.chars().chain(name.chars()).take(253).collect()
}

fn parse<T: serde::de::DeserializeOwned>(key: &str, text: &str) -> Result<T, FormatError> {
    from_versioned(&format!("the entry {key} of kubewright's state in the cluster"), text.as_bytes(), FORMAT)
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
