//! Kubernetes' strategic merge patch: a JSON merge patch in which some lists merge item by item.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder/";
const DELETE_FROM_LIST: &str = "$deleteFromPrimitiveList/";

/// Which lists merge, as `(the field that holds the list, the list, the key that identifies an item)`.
/// An empty key marks a list of scalars. Every other list is replaced whole.
const MERGED_LISTS: [(&str, &str, &str); 18] = [
    ("metadata", "finalizers", ""),
    ("metadata", "ownerReferences", "uid"),
    ("spec", "containers", "name"),
    ("spec", "ephemeralContainers", "name"),
    ("spec", "hostAliases", "ip"),
    ("spec", "imagePullSecrets", "name"),
    ("spec", "initContainers", "name"),
    ("spec", "resourceClaims", "name"),
    ("spec", "schedulingGates", "name"),
    ("spec", "topologySpreadConstraints", "topologyKey"),
    ("spec", "volumes", "name"),
    ("containers", "env", "name"),
    ("containers", "ports", "containerPort"),
    ("containers", "volumeDevices", "devicePath"),
    ("containers", "volumeMounts", "mountPath"),
    ("status", "conditions", "type"),
    ("status", "hostIPs", "ip"),
    ("status", "podIPs", "ip"),
];

/// Why a strategic merge patch is malformed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StrategicError {
    /// The patch or the document is a list or a scalar.
    #[error("a strategic patch must be a map; for a list of operations, put `+json` in the file's name")]
    NotAMap,
    /// An item of a merged list lacks the field that identifies it.
    #[error("each item of `{list}` needs `{key}`, by which it is matched with the existing ones")]
    MissingKey { list: String, key: String },
    /// A directive has a value that means nothing there.
    #[error("`{directive}` cannot be {value} here")]
    BadDirective { directive: String, value: String },
}

type Result<T> = std::result::Result<T, StrategicError>;

/// Applies a patch to a Pod, a workload that holds a Pod template, or a document with no merged lists.
pub fn strategic_merge(document: &mut Value, patch: &Value) -> Result<()> {
    match (document, patch) {
        (Value::Object(document), Value::Object(patch)) => merge_map(document, patch, ""),
        _ => Err(StrategicError::NotAMap),
    }
}

fn merge_key(parent: &str, list: &str) -> Option<&'static str> {
    let parent = if matches!(parent, "initContainers" | "ephemeralContainers") { "containers" } else { parent };
    MERGED_LISTS.iter().find(|row| row.0 == parent && row.1 == list).map(|row| row.2)
}

fn bad_directive(directive: &str, value: &Value) -> StrategicError {
    // A list directive that lacks its dash holds a flag or a variable, which may be a secret.
    let holds_settings = directive != DIRECTIVE && directive != RETAIN_KEYS;
    let value = match value {
        Value::Object(_) => "a map".to_owned(),
        Value::String(_) if holds_settings => "a string".to_owned(),
        _ => value.to_string(),
    };
    StrategicError::BadDirective { directive: directive.to_owned(), value }
}

/// `name` is the field that holds this map, or the list that it is an item of.
fn merge_map(map: &mut Map<String, Value>, patch: &Map<String, Value>, name: &str) -> Result<()> {
    if let Some(directive) = patch.get(DIRECTIVE) {
        match directive.as_str() {
            Some("replace") => map.clone_from(patch),
            Some("delete") => map.clear(),
            _ => return Err(bad_directive(DIRECTIVE, directive)),
        }
        map.remove(DIRECTIVE);
        return Ok(());
    }
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        let keys = retained.as_array().ok_or_else(|| bad_directive(RETAIN_KEYS, retained))?;
        let keys: HashSet<&str> = keys.iter().filter_map(Value::as_str).collect();
        if patch.iter().any(|(key, value)| !key.starts_with('$') && !value.is_null() && !keys.contains(key.as_str())) {
            return Err(bad_directive(RETAIN_KEYS, retained));
        }
        map.retain(|key, _| keys.contains(key.as_str()));
    }
    let mut orders = Vec::new();
    for (key, value) in patch {
        let items = || value.as_array().ok_or_else(|| bad_directive(key, value));
        if let Some(list) = key.strip_prefix(SET_ORDER) {
            let before = map.get(list).and_then(Value::as_array).cloned().unwrap_or_default();
            orders.push((list, items()?, before));
        } else if let Some(list) = key.strip_prefix(DELETE_FROM_LIST) {
            let doomed = positions(items()?, "");
            if let Some(Value::Array(list)) = map.get_mut(list) {
                list.retain(|item| !doomed.contains_key(&identity(item, "")));
            }
        }
    }
    let is_field = |key: &str| key != RETAIN_KEYS && !key.starts_with(SET_ORDER) && !key.starts_with(DELETE_FROM_LIST);
    for (key, value) in patch.iter().filter(|(key, _)| is_field(key)) {
        match (map.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(value)) => merge_map(inner, value, key)?,
            (Some(Value::Array(list)), Value::Array(items)) => match merge_key(name, key) {
                Some(item_key) => merge_list(list, items, key, item_key)?,
                None => list.clone_from(items),
            },
            _ => match as_new_value(value) {
                Some(value) => drop(map.insert(key.clone(), value)),
                None => drop(map.remove(key)),
            },
        }
    }
    for (key, order, before) in orders {
        if let Some(Value::Array(list)) = map.get_mut(key) {
            reorder(list, order, &before, merge_key(name, key).unwrap_or_default());
        }
    }
    Ok(())
}

/// A part of the patch with nothing to merge into: nulls, and maps that carry a directive, fall away.
fn as_new_value(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Object(map) if map.contains_key(DIRECTIVE) => None,
        Value::Object(map) => Some(map.iter().filter_map(|(k, v)| Some((k.clone(), as_new_value(v)?))).collect()),
        Value::Array(items) => Some(items.iter().filter_map(as_new_value).collect()),
        scalar => Some(scalar.clone()),
    }
}

fn identity(item: &Value, key: &str) -> String {
    item.get(key).unwrap_or(item).to_string()
}

/// Where each identity first occurs.
fn positions(items: &[Value], key: &str) -> HashMap<String, usize> {
    items.iter().enumerate().rev().map(|(index, item)| (identity(item, key), index)).collect()
}

fn merge_list(list: &mut Vec<Value>, patch: &[Value], name: &str, key: &str) -> Result<()> {
    let mut items = Vec::new();
    let mut deleted = HashSet::new();
    let mut replace = false;
    for item in patch {
        match item.get(DIRECTIVE) {
            Some(directive) if directive == "replace" => replace = true,
            _ if !key.is_empty() && item.get(key).is_none() => {
                return Err(StrategicError::MissingKey { list: name.to_owned(), key: key.to_owned() });
            }
            Some(directive) if directive == "delete" => drop(deleted.insert(identity(item, key))),
            Some(directive) => return Err(bad_directive(DIRECTIVE, directive)),
            None => items.push(item.clone()),
        }
    }
    if replace {
        *list = items;
        return Ok(());
    }
    list.retain(|item| !deleted.contains(&identity(item, key)));
    let before = list.clone();
    let mut known = positions(list, key);
    for item in &items {
        let index = *known.entry(identity(item, key)).or_insert(list.len());
        match (list.get_mut(index), item) {
            (Some(Value::Object(existing)), Value::Object(item)) => merge_map(existing, item, name)?,
            (Some(_), _) => {}
            (None, _) => list.push(item.clone()),
        }
    }
    reorder(list, &items, &before, key);
    Ok(())
}

/// Puts the items that `order` names in that order. Another item goes ahead of one of them only if it did `before`.
fn reorder(list: &mut Vec<Value>, order: &[Value], before: &[Value], key: &str) {
    let (wanted, before) = (positions(order, key), positions(before, key));
    let identified = list.drain(..).map(|item| (identity(&item, key), item));
    let (mut named, mut others): (Vec<_>, Vec<_>) = identified.partition(|(id, _)| wanted.contains_key(id));
    named.sort_by_key(|(id, _)| wanted.get(id).copied());
    others.sort_by_key(|(id, _)| before.get(id).copied().unwrap_or(usize::MAX));
    let mut others = others.into_iter().peekable();
    for (id, item) in named {
        let was_ahead = |other: &String| before.get(other).zip(before.get(&id)).is_some_and(|(a, b)| a < b);
        while let Some((_, other)) = others.next_if(|(other, _)| was_ahead(other)) {
            list.push(other);
        }
        list.push(item);
    }
    list.extend(others.map(|(_, item)| item));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn volumes_after(patch: Value) -> Result<Value> {
        let mut pod = json!({"spec": {"volumes": [{"name": "a", "hostPath": {"path": "/a"}}, {"name": "b"}]}});
        strategic_merge(&mut pod, &json!({"spec": patch}))?;
        Ok(pod["spec"]["volumes"].take())
    }

    #[test]
    fn new_items_go_first_and_known_ones_merge() {
        assert_eq!(
            volumes_after(json!({"volumes": [{"name": "c"}, {"name": "a", "hostPath": {"type": "File"}}]})).unwrap(),
            json!([{"name": "c"}, {"name": "a", "hostPath": {"path": "/a", "type": "File"}}, {"name": "b"}])
        );
    }

    #[test]
    fn directives_delete_replace_retain_and_order() {
        let delete = json!({"volumes": [{"name": "a", "$patch": "delete"}]});
        assert_eq!(volumes_after(delete).unwrap(), json!([{"name": "b"}]));
        let replace = json!({"volumes": [{"$patch": "replace"}, {"name": "z"}]});
        assert_eq!(volumes_after(replace).unwrap(), json!([{"name": "z"}]));
        let retain = json!({
            "$setElementOrder/volumes": [{"name": "b"}, {"name": "a"}],
            "volumes": [{"name": "a", "$retainKeys": ["name", "emptyDir"], "emptyDir": {}}],
        });
        assert_eq!(volumes_after(retain).unwrap(), json!([{"name": "b"}, {"name": "a", "emptyDir": {}}]));
    }

    #[test]
    fn an_item_without_its_key_is_refused() {
        let error = volumes_after(json!({"volumes": [{"emptyDir": {}}]})).unwrap_err();
        assert_eq!(error, StrategicError::MissingKey { list: "volumes".into(), key: "name".into() });
    }

    #[test]
    fn a_misused_directive_does_not_quote_settings() {
        let message = |patch| volumes_after(patch).unwrap_err().to_string();
        let order = json!({"$setElementOrder/env": {"name": "PASSWORD", "value": "hunter2"}});
        assert_eq!(message(order), "`$setElementOrder/env` cannot be a map here");
        let delete = json!({"$deleteFromPrimitiveList/args": "--password=hunter2"});
        assert_eq!(message(delete), "`$deleteFromPrimitiveList/args` cannot be a string here");
        assert_eq!(message(json!({"$patch": "remove"})), "`$patch` cannot be \"remove\" here");
    }
}
