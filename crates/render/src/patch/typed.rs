//! Holds a patched object against its Kubernetes type, as kubeadm does by decoding it.

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::is_zero;

/// What is left of `object` after decoding and encoding, or `None` if a value has the wrong type.
fn decoded(object: &Value, kind: &str) -> Option<Value> {
    fn through<'a, T: Deserialize<'a> + Serialize>(object: &'a Value) -> Option<Value> {
        serde_json::to_value(T::deserialize(object).ok()?).ok()
    }
    match kind {
        "Deployment" => through::<Deployment>(object),
        "DaemonSet" => through::<DaemonSet>(object),
        _ => through::<Pod>(object),
    }
}

/// The path of a value whose type is wrong. serde names no path and quotes the value, which may be a secret, so the
/// place is found by decoding one branch at a time.
pub(super) fn mistyped_field(object: &Value, kind: &str) -> Option<String> {
    fn search(value: &Value, wrap: &dyn Fn(Value) -> Value, kind: &str) -> Option<String> {
        if decoded(&wrap(value.clone()), kind).is_some() {
            return None;
        }
        let inner = match value {
            Value::Object(map) if decoded(&wrap(json!({})), kind).is_some() => map.iter().find_map(|(key, value)| {
                search(value, &|part| wrap(json!({key: part})), kind).map(|rest| format!(".{key}{rest}"))
            }),
            Value::Array(items) if decoded(&wrap(json!([])), kind).is_some() => {
                items.iter().enumerate().find_map(|(index, value)| {
                    search(value, &|part| wrap(json!([part])), kind).map(|rest| format!("[{index}]{rest}"))
                })
            }
            _ => None,
        };
        Some(inner.unwrap_or_default())
    }
    search(object, &|whole| whole, kind).map(|path| path.trim_start_matches('.').to_owned())
}

/// The paths of the fields of a Pod or workload that its type lacks. A release newer than the types may have them.
pub fn unknown_fields(object: &Value) -> Vec<String> {
    fn lost(written: &Value, kept: &Value, path: &str) -> Vec<String> {
        match written {
            _ if is_zero(written) => Vec::new(),
            _ if kept.is_null() => vec![path.trim_start_matches('.').to_owned()],
            Value::Object(map) => {
                map.iter().flat_map(|(key, v)| lost(v, &kept[key], &format!("{path}.{key}"))).collect()
            }
            Value::Array(items) => {
                items.iter().enumerate().flat_map(|(at, v)| lost(v, &kept[at], &format!("{path}[{at}]"))).collect()
            }
            _ => Vec::new(),
        }
    }
    let kept = decoded(object, object["kind"].as_str().unwrap_or_default());
    kept.map(|kept| lost(object, &kept, "")).unwrap_or_default()
}
