//! Comparing kubewright's output with stock kubeadm's, as data.

use std::collections::BTreeSet;

use serde_json::Value;

/// One line for each place below `path` where the two differ. Null and absent are the same.
pub fn differences(path: &str, ours: &Value, stock: &Value) -> Vec<String> {
    match (ours, stock) {
        (Value::Object(left), Value::Object(right)) => {
            let keys: BTreeSet<_> = left.keys().chain(right.keys()).collect();
            keys.into_iter().flat_map(|key| differences(&format!("{path}.{key}"), &ours[key], &stock[key])).collect()
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            let pairs = left.iter().zip(right).enumerate();
            pairs.flat_map(|(index, (ours, stock))| differences(&format!("{path}[{index}]"), ours, stock)).collect()
        }
        _ if ours == stock => Vec::new(),
        _ => vec![format!("{path}: ours {ours}, stock {stock}")],
    }
}
