//! Every record passes through here on its way to the cluster, and leaves its texts on the node.

use kubewright_host::kube::{Api, Kind};
use serde_json::Value;

use super::{
    ANNOTATION, CONFIG_MAP, FORMAT, NODE_KEY, NodeRecord, State, Texts, config_map, node_key, parse, versioned, worker,
};
use crate::stored::NAMESPACE;
use crate::{Context, Result};

/// `object`, with each record in it as others may read it. The undo of an old change brings old records back.
pub fn sealed(object: &Value) -> Result<Value> {
    let mut texts = Texts::default();
    let object = with_sealed_records(object, &mut texts);
    texts.save()?;
    Ok(object)
}

pub(crate) fn with_sealed_records(object: &Value, texts: &mut Texts) -> Value {
    let mut object = object.clone();
    let is_state = object["kind"] == Kind::CONFIG_MAP.name && object["metadata"]["name"] == CONFIG_MAP;
    let entries = object.pointer_mut(if is_state { "/data" } else { "/metadata/annotations" });
    for (key, entry) in entries.and_then(Value::as_object_mut).into_iter().flatten() {
        let is_record = if is_state { key.starts_with(NODE_KEY) } else { key == ANNOTATION };
        if let Some(Ok(record)) = entry.as_str().filter(|_| is_record).map(|text| parse::<NodeRecord>(key, text)) {
            *entry = versioned(&record.sealed(texts), FORMAT).into();
        }
    }
    object
}

impl State {
    /// Takes the texts out of every record that still publishes some, and keeps them on this node.
    /// The node of such a record finds them again in its patches folder and its files.
    pub fn scrub(api: &Api, own: &str, is_control_plane: bool, nodes: &[Value]) -> Result<Vec<String>> {
        let map = is_control_plane.then(|| api.get(Kind::CONFIG_MAP, NAMESPACE, CONFIG_MAP)).transpose();
        let map = map.context(format!("cannot read {CONFIG_MAP}"))?.flatten().unwrap_or_default();
        let entries = map["data"].as_object().into_iter().flatten().filter(|(key, _)| key.starts_with(NODE_KEY));
        let in_map =
            entries.filter_map(|(key, text)| Some((key.clone(), config_map(key, Some(&text.as_str()?.to_owned())))));
        let annotated = nodes.iter().filter_map(|node| {
            let (name, text) =
                (node["metadata"]["name"].as_str()?, node["metadata"]["annotations"][ANNOTATION].as_str()?);
            (is_control_plane || name == own).then(|| (node_key(name), worker(name, Some(&text.to_owned()))))
        });
        let mut scrubbed = Vec::new();
        for (key, object) in in_map.chain(annotated).filter(|(_, object)| holds_texts(object)) {
            let (kind, namespace, name) = Kind::locate(&object).context("cannot scrub a record")?;
            // The record may have changed since it was listed, so what is sealed is what is there now.
            sealed(&object)?;
            let seal = |live: &mut Value| *live = sealed(live).unwrap_or_else(|_| live.clone());
            api.update(kind, namespace, name, seal).context(format!("cannot take the patches' text out of {name}"))?;
            scrubbed.push(key.trim_start_matches(NODE_KEY).to_owned());
        }
        Ok(scrubbed)
    }
}

fn holds_texts(object: &Value) -> bool {
    let mut texts = Texts::default();
    with_sealed_records(object, &mut texts);
    !texts.is_empty()
}
