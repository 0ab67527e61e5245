//! The objects of an Inventory's `manifests`. Like the addons, each has one owner.

use kubewright_check::change::MANIFEST_OWNED;
use kubewright_config::ClusterConfiguration;
use kubewright_model::json::text;
use kubewright_model::objects::NAMESPACE;
use kubewright_pki::digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Refusal;
use crate::addons::{Addon, marks, workload_kind};

/// The digest of the manifest that an object was last given.
const STAMP: &str = "kubewright.dev/manifest";
/// The field managers that stand for somebody's earlier `kubectl apply` of a file.
const EARLIER_APPLIERS: [&str; 4] = ["kubectl", "kubectl-client-side-apply", "kubectl-create", "before-first-apply"];

/// What installing them does.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Such as `create DaemonSet kube-flannel/kube-flannel-ds`.
    pub changes: Vec<String>,
    pub notes: Vec<String>,
    pub refusals: Vec<Refusal>,
}

/// What to do where others have set fields of an object otherwise.
#[derive(Debug, PartialEq, Eq)]
pub enum Dispute {
    TakeOver,
    /// The manifest is as it was, so the object was edited since.
    KeepEdit(String),
    Refuse(Refusal),
}

pub fn describe(object: &Value) -> String {
    marks::describe(object)
}

/// The objects as they are sent, with those first that others need.
pub fn prepared(objects: &[Value]) -> Vec<Value> {
    let stamped = |object: &Value| {
        let mut own = object.clone();
        own["metadata"]["annotations"][STAMP] = digest(object.to_string().as_bytes()).into();
        own
    };
    let mut all: Vec<_> = objects.iter().map(stamped).collect();
    all.sort_by_key(|object| !matches!(text(object, "/kind"), "Namespace" | "CustomResourceDefinition"));
    all
}

/// Why the object is not kubewright's to write, if it is not. A manifest that Helm rendered has Helm's labels itself.
pub fn other_owner(object: &Value, live: Option<&Value>, cluster: &ClusterConfiguration) -> Option<Refusal> {
    let is_addon = |addon: &Addon| {
        let place = [workload_kind(*addon).name, NAMESPACE, addon.name()];
        !addon.is_disabled(cluster)
            && ["/kind", "/metadata/namespace", "/metadata/name"].map(|it| text(object, it)) == place
    };
    if let Some(addon) = Addon::ALL.into_iter().find(is_addon) {
        let way_out = format!("set `{}`, or run `addon hand-over {}`", addon.switch(), addon.name());
        return Some(Refusal::new(&MANIFEST_OWNED, format!("{} is kubeadm's addon; {way_out}", describe(object))));
    }
    let mut live = live?.clone();
    for field in ["labels", "annotations"] {
        if let Some(Value::Object(marks)) = live["metadata"].get_mut(field) {
            marks.retain(|key, _| object["metadata"][field].get(key).is_none());
        }
    }
    let was_ours =
        live["metadata"]["managedFields"].as_array().into_iter().flatten().any(|it| it["manager"] == "kubewright");
    let mark = marks::claim(&live).filter(|_| !was_ours || marks::claim(object).is_none())?;
    Some(Refusal::new(&MANIFEST_OWNED, format!("{}, so it is managed by {}", mark.evidence, mark.manager)))
}

/// `conflict` is the API server's message, which quotes each other manager.
pub fn dispute(object: &Value, live: &Value, conflict: &str, drop_hand_edits: bool) -> Dispute {
    let stamp = |object: &Value| object["metadata"]["annotations"].get(STAMP).cloned();
    let mut managers = conflict.split(" with \"").skip(1).filter_map(|rest| rest.split('"').next());
    let (name, detail) = (describe(object), conflict.split_whitespace().collect::<Vec<_>>().join(" "));
    if drop_hand_edits || stamp(live).is_none() && managers.all(|manager| EARLIER_APPLIERS.contains(&manager)) {
        Dispute::TakeOver
    } else if stamp(live) == stamp(object) {
        Dispute::KeepEdit(format!("{name} keeps its hand edits (--drop-hand-edits takes them out)"))
    } else {
        Dispute::Refuse(Refusal::new(
            &MANIFEST_OWNED,
            format!("{name} was edited by hand, and its manifest changes too: {detail}"),
        ))
    }
}

/// Whether a write would change more than who is on record for it.
pub fn differs(live: &Value, written: &Value) -> bool {
    let essence = |object: &Value| {
        let mut own = object.clone();
        own["metadata"]["annotations"][STAMP] = Value::Null;
        ["managedFields", "resourceVersion", "generation"].into_iter().for_each(|it| own["metadata"][it] = Value::Null);
        own["status"] = Value::Null;
        own
    };
    essence(live) != essence(written)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_has_one_owner() {
        let with = |name: &str, labels: Value| json!({"kind": "DaemonSet", "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels}});
        let (plain, helms) = (with("net", json!({})), with("net", json!({"app.kubernetes.io/managed-by": "Helm"})));
        let is_refused = |object, live| other_owner(object, live, &ClusterConfiguration::default()).is_some();
        assert!(is_refused(&plain, Some(&helms)) && !is_refused(&helms, Some(&helms)) && !is_refused(&plain, None));
        assert!(other_owner(&with("kube-proxy", json!({})), None, &ClusterConfiguration::default()).is_some());
    }

    #[test]
    fn a_hand_edit_is_never_overwritten_unasked() {
        let [old, new] = [1, 2].map(|it| prepared(&[json!({"kind": "A", "metadata": {}, "spec": it})]).remove(0));
        let by = |manager: &str| format!("Apply failed with 1 conflict: conflict with \"{manager}\" using v1: .spec");
        assert_eq!(dispute(&new, &json!({}), &by("kubectl-client-side-apply"), false), Dispute::TakeOver);
        assert!(matches!(dispute(&new, &json!({}), &by("kubectl-edit"), false), Dispute::Refuse(_)));
        assert!(matches!(dispute(&old, &old, &by("kubectl-client-side-apply"), false), Dispute::KeepEdit(_)));
        assert!(matches!(dispute(&new, &old, &by("kubectl-edit"), false), Dispute::Refuse(_)));
        assert_eq!(dispute(&new, &old, &by("kubectl-edit"), true), Dispute::TakeOver);
    }
}
