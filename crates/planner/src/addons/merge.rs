//! Lays what is wanted over a live object, keeping the server's defaults and what users have added.

use kubewright_model::json::list;
use serde_json::{Map, Value};

/// `live` with `wanted` laid over it. `previous` is what was wanted before, or null if that is not known: a part
/// that has not changed since stays as it is live, and one that is no longer wanted goes.
pub(crate) fn merge(live: &Value, previous: &Value, wanted: &Value) -> Value {
    match (live, wanted) {
        _ if previous == wanted || (live.is_null() && is_zero(wanted)) => live.clone(),
        (Value::Object(live), Value::Object(wanted)) => merge_maps(live, previous, wanted).into(),
        (Value::Array(live), Value::Array(wanted)) => merge_lists(live, list(previous), wanted).into(),
        _ => wanted.clone(),
    }
}

/// The server leaves these out when it stores an object.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(list) => list.is_empty(),
        _ => false,
    }
}

fn merge_maps(live: &Map<String, Value>, previous: &Value, wanted: &Map<String, Value>) -> Map<String, Value> {
    let mut merged = live.clone();
    merged.retain(|key, _| wanted.contains_key(key) || previous.get(key).is_none());
    for (key, wanted) in wanted.iter().filter(|(_, value)| !value.is_null()) {
        let value = merge(live.get(key).unwrap_or(&Value::Null), &previous[key], wanted);
        if !value.is_null() {
            merged.insert(key.clone(), value);
        }
    }
    merged
}

/// What tells the entries of a list apart: mounts by path, tolerations by key, most others by name.
fn identity(entry: &Value) -> Option<&Value> {
    ["mountPath", "name", "key"].iter().find_map(|field| entry.get(field))
}

fn merge_lists(live: &[Value], previous: &[Value], wanted: &[Value]) -> Vec<Value> {
    let is_keyed = |list: &[Value]| {
        let is_unique = |entry| list.iter().filter(|other| identity(other) == identity(entry)).count() == 1;
        list.iter().all(|entry| identity(entry).is_some() && is_unique(entry))
    };
    if !is_keyed(live) || !is_keyed(wanted) {
        let holds = |(live, wanted): (&Value, &Value)| merge(live, &Value::Null, wanted) == *live;
        let same = live.len() == wanted.len() && previous.is_empty() && live.iter().zip(wanted).all(holds);
        return if same { live } else { wanted }.to_vec();
    }
    let find = |list: &[Value], entry: &Value| list.iter().find(|other| identity(other) == identity(entry)).cloned();
    let kept = live.iter().filter_map(|entry| match (find(previous, entry), find(wanted, entry)) {
        (previous, Some(wanted)) => Some(merge(entry, &previous.unwrap_or_default(), &wanted)),
        (Some(_), None) => None,
        (None, None) => Some(entry.clone()),
    });
    kept.chain(wanted.iter().filter(|entry| find(live, entry).is_none()).cloned()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_and_additions_stay() {
        let live = json!({"containers": [{"name": "a", "image": "a:1", "env": [{"name": "X"}]}, {"name": "sidecar"}],
            "nodeSelector": {"os": "linux", "off": "yes"}, "rules": [{"verbs": ["get"], "default": 1}]});
        let wanted = json!({"containers": [{"name": "a", "image": "a:2", "stdin": false}], "nodeSelector": {"os": "linux"},
            "rules": [{"verbs": ["get"]}], "creationTimestamp": null});
        let mut expected = live.clone();
        expected["containers"][0]["image"] = "a:2".into();
        let merged = merge(&live, &Value::Null, &wanted);
        assert_eq!(merged, expected);
        assert_eq!(merge(&merged, &Value::Null, &wanted), merged);
    }

    #[test]
    fn with_a_previous_state_only_the_difference_is_made() {
        let previous = json!({"memory": "170Mi", "image": "a:1", "gone": 1, "env": [{"name": "OLD"}]});
        let live = json!({"memory": "1Gi", "image": "a:1", "gone": 1, "env": [{"name": "OLD"}, {"name": "MINE"}]});
        let wanted = json!({"memory": "170Mi", "image": "a:2", "env": [{"name": "NEW"}]});
        let expected = json!({"memory": "1Gi", "image": "a:2", "env": [{"name": "MINE"}, {"name": "NEW"}]});
        assert_eq!(merge(&live, &previous, &wanted), expected);
    }
}
