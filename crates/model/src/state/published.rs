//! Records as others may read them.

use serde_json::Value;

use super::{ANNOTATION, CONFIG_MAP, FORMAT, NODE_KEY, NodeRecord, Texts, config_map, parse, worker};
use crate::format::versioned;
use crate::node::LocalNode;
use crate::objects::{Kind, NAMESPACE, Objects};
use crate::{Context, Result};

/// `object`, with each record in it sealed. What was taken out goes into `texts`.
pub fn with_sealed_records(object: &Value, texts: &mut Texts) -> Value {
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

/// Each record that still publishes texts and that `own` may write, with the name of its node.
pub fn records_with_texts(api: &dyn Objects, own: &LocalNode, nodes: &[Value]) -> Result<Vec<(String, Value)>> {
    let map = own.is_control_plane().then(|| api.get(Kind::CONFIG_MAP, NAMESPACE, CONFIG_MAP)).transpose();
    let map = map.context(format!("cannot read {CONFIG_MAP}"))?.flatten().unwrap_or_default();
    let in_map = map["data"].as_object().into_iter().flatten().filter_map(|(key, text)| {
        Some((key.strip_prefix(NODE_KEY)?.to_owned(), config_map(key, Some(&text.as_str()?.to_owned()))))
    });
    let annotated = nodes.iter().filter_map(|node| {
        let (name, text) = (node["metadata"]["name"].as_str()?, node["metadata"]["annotations"][ANNOTATION].as_str()?);
        (own.is_control_plane() || name == own.name).then(|| (name.to_owned(), worker(name, Some(&text.to_owned()))))
    });
    Ok(in_map.chain(annotated).filter(|(_, object)| holds_texts(object)).collect())
}

fn holds_texts(object: &Value) -> bool {
    let mut texts = Texts::default();
    with_sealed_records(object, &mut texts);
    !texts.is_empty()
}
