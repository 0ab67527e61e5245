//! Stores a config in the cluster.

use kubewright_host::kube::{self, Api};
use kubewright_model::{Context, Result};
use serde_json::{Value, json};

/// Stores what the renderer gives for a config: its ConfigMap and the rights to read it. A ConfigMap that exists
/// keeps its other keys, as it does with kubeadm.
pub fn upload(api: &Api, objects: &[Value]) -> Result<()> {
    objects.iter().try_for_each(|object| {
        let (kind, _, name) = kube::Kind::locate(object).context("cannot store the configuration")?;
        let is_map = kind.name == kube::Kind::CONFIG_MAP.name;
        let outcome = if is_map { merge_into(api, object) } else { api.create_or_update(object).map(drop) };
        outcome.context(format!("cannot store the {} {name}", kind.name))
    })
}

/// Creates a ConfigMap, or lays it over the one that exists.
pub fn merge_into(api: &Api, map: &Value) -> kube::Result<()> {
    let (kind, namespace, name) = kube::Kind::locate(map)?;
    if api.create_if_missing(map)? {
        return Ok(());
    }
    let mut patch = json!({"data": map["data"]});
    if let Some(annotations) = map["metadata"].get("annotations") {
        patch["metadata"] = json!({"annotations": annotations});
    }
    api.merge_patch(kind, namespace, name, &patch).map(drop)
}
