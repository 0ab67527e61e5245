//! A host's labels and taints. An administrator sets them, since a kubelet may not, and those of others stay.

use std::collections::BTreeMap;

use kubewright_config::Taint;
use kubewright_config::inventory::Host;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::NodeEntry;

/// Holds what the Inventory last gave the Node, so that what it no longer gives can be taken off.
const GIVEN: &str = "kubewright.dev/inventory";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
}

/// What changes on one Node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Marking {
    pub node: String,
    removed: Marks,
    added: Marks,
    given: Marks,
}

impl Marks {
    pub(super) fn of_node(node: &Value) -> Self {
        let taints = Vec::<Taint>::deserialize(&node["spec"]["taints"]).unwrap_or_default();
        Self {
            labels: BTreeMap::deserialize(&node["metadata"]["labels"]).unwrap_or_default(),
            taints: taints.into_iter().map(|taint| Taint { time_added: None, ..taint }).collect(),
        }
    }

    pub(super) fn given_to(node: &Value) -> Option<Self> {
        serde_json::from_str(node["metadata"]["annotations"][GIVEN].as_str()?).ok()
    }

    fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.labels.retain(|key, value| other.labels.get(key) != Some(value));
        rest.taints.retain(|taint| !other.taints.contains(taint));
        rest
    }

    fn shown(&self) -> impl Iterator<Item = String> {
        let labels = self.labels.iter().map(|(key, value)| format!("label {key}={value}"));
        labels.chain(
            self.taints.iter().map(|it| format!("taint {}={}:{}", it.key, it.value, it.effect).replace("=:", ":")),
        )
    }
}

impl Marking {
    /// `None` if the Node has nothing to change or to remember.
    pub fn of(host: &Host, node: &NodeEntry) -> Option<Self> {
        let given = Marks { labels: host.labels.clone(), taints: host.taints.clone().unwrap_or_default() };
        let known = node.given.clone().unwrap_or_default();
        let mut before = known.clone();
        // A list takes the place of kubeadm's own taint. With none, that is left as it is.
        before.taints.retain(|taint| *taint != Taint::control_plane());
        before.taints.extend((host.is_control_plane() && host.taints.is_some()).then(Taint::control_plane));
        let dropped = before.without(&given);
        let removed = dropped.without(&dropped.without(&node.marks));
        let marking = Self { node: host.name.clone(), removed, added: given.without(&node.marks), given };
        (!marking.lines().is_empty() || marking.given != known).then_some(marking)
    }

    /// What the user is shown. It is empty if the Node only gets a record.
    pub fn lines(&self) -> Vec<String> {
        let removed = self.removed.shown().map(|mark| format!("- {mark}"));
        removed.chain(self.added.shown().map(|mark| format!("+ {mark}"))).collect()
    }

    pub fn apply(&self, node: &mut Value) {
        let mut marks = Marks::of_node(node).without(&self.removed).labels;
        marks.extend(self.added.labels.clone());
        node["metadata"]["labels"] = json!(marks);
        node["metadata"]["annotations"][GIVEN] = json!(self.given).to_string().into();
        let is_replaced = |own: &&Value| {
            let mut changed = self.removed.taints.iter().chain(&self.added.taints);
            changed.any(|taint| own["key"] == *taint.key && own["effect"] == *taint.effect)
        };
        let kept = kubewright_model::json::items(node, "/spec/taints").iter().filter(|own| !is_replaced(own)).cloned();
        node["spec"]["taints"] = kept.chain(self.added.taints.iter().map(|taint| json!(taint))).collect();
    }
}

#[cfg(test)]
mod tests {
    use kubewright_config::inventory::Role;

    use super::*;

    #[test]
    fn only_what_the_inventory_gave_is_taken_off() {
        let theirs = json!({"key": "theirs", "effect": "NoExecute", "timeAdded": "2030-01-01T00:00:00Z"});
        let mut node =
            json!({"metadata": {"labels": {"zone": "1"}}, "spec": {"taints": [Taint::control_plane(), theirs]}});
        let mut give = |labels: Value, taints: Value| {
            let host = json!({"role": Role::ControlPlane, "labels": labels, "taints": taints});
            let marking = Marking::of(&Host::deserialize(host).unwrap(), &NodeEntry::of(&node))?;
            marking.apply(&mut node);
            Some(marking.lines().join(", "))
        };
        assert_eq!(give(json!({}), json!(null)), None);
        let own = json!([{"key": "gpu", "effect": "NoSchedule"}]);
        assert_eq!(
            give(json!({"tier": "a"}), own.clone()).unwrap(),
            "- taint node-role.kubernetes.io/control-plane:NoSchedule, + label tier=a, + taint gpu:NoSchedule"
        );
        assert_eq!(give(json!({"tier": "a"}), own), None);
        assert_eq!(give(json!({}), json!(null)).unwrap(), "- label tier=a, - taint gpu:NoSchedule");
        assert_eq!((&node["metadata"]["labels"], &node["spec"]["taints"]), (&json!({"zone": "1"}), &json!([theirs])));
    }
}
