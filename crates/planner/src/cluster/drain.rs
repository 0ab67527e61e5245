//! Which Pods a drain evicts, and what would block it or be lost.

use std::collections::HashMap;

use kubewright_check::change::{DRAIN_BLOCKED, DRAIN_LOSES_DATA};
use kubewright_model::json::{items, text};
use kubewright_model::node::object;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Refusal;
use crate::words::full_name;

/// On a Node that kubewright has cordoned, with the time. No other is ever uncordoned.
pub const CORDONED: &str = "kubewright.dev/cordoned";
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Obstacles {
    pub refusals: Vec<Refusal>,
    /// They may pass by themselves.
    pub warnings: Vec<String>,
}

impl Obstacles {
    /// Makes a warning of each refusal whose rule the user has named. `all` does not count.
    #[must_use]
    pub fn accepting(mut self, ignored: &[String]) -> Self {
        let is_accepted = |it: &mut Refusal| ignored.iter().any(|name| Some(name.to_lowercase()) == it.rule);
        self.warnings.extend(self.refusals.extract_if(.., is_accepted).map(|refusal| refusal.message));
        self
    }
}

/// Mirror Pods cannot be evicted, and a DaemonSet's would only come back.
pub fn is_evicted(pod: &Value) -> bool {
    let is_mirror = pod["metadata"]["annotations"].get("kubernetes.io/config.mirror").is_some();
    !is_mirror && controller(pod).is_none_or(|owner| owner["kind"] != "DaemonSet")
}

/// What stands in the way of draining each of `drained`, one after another.
pub fn foresee(drained: &[String], nodes: &[Value], pods: &[Value], budgets: &[Value]) -> Obstacles {
    let (mut found, mut by_node, mut by_namespace) = (Obstacles::default(), HashMap::new(), HashMap::new());
    for pod in pods.iter().filter(|pod| is_evicted(pod) && !is_finished(pod)) {
        by_node.entry(text(pod, "/spec/nodeName")).or_insert_with(Vec::new).push(pod);
    }
    for budget in budgets {
        by_namespace.entry(text(budget, "/metadata/namespace")).or_insert_with(Vec::new).push(budget);
    }
    for node in drained {
        let mut covered: Vec<(&Value, Vec<&Value>)> = Vec::new();
        for pod in by_node.get(node.as_str()).into_iter().flatten() {
            let name = format!("the Pod {} on {node}", full_name(pod));
            found.refusals.extend(loss(pod).map(|loss| Refusal::new(&DRAIN_LOSES_DATA, format!("{name} {loss}"))));
            let near = by_namespace.get(text(pod, "/metadata/namespace")).into_iter().flatten().copied();
            let own: Vec<_> = near.filter(|budget| selects(&budget["spec"]["selector"], pod)).collect();
            match own[..] {
                _ if text(pod, "/status/phase") == "Pending" => {}
                [] => {}
                [budget] => match covered.iter_mut().find(|(known, _)| std::ptr::eq(*known, budget)) {
                    Some((_, pods)) => pods.push(pod),
                    None => covered.push((budget, vec![pod])),
                },
                [one, other, ..] => {
                    let (one, other) = (full_name(one), full_name(other));
                    let message =
                        format!("{name} is under two budgets, {one} and {other}, and so can never be evicted");
                    found.refusals.push(Refusal::new(&DRAIN_BLOCKED, message));
                }
            }
        }
        covered.iter().for_each(|(budget, pods)| weigh(&mut found, budget, pods, node, nodes));
    }
    found
}

fn weigh(found: &mut Obstacles, budget: &Value, pods: &[&Value], node: &str, nodes: &[Value]) {
    let count = |name: &str| budget["status"][name].as_i64().unwrap_or_default();
    let (name, most) = (full_name(budget), count("expectedPods") - count("desiredHealthy"));
    let has_nowhere = |pod: &&&Value| !nodes.iter().any(|other| object::name(other) != node && could_take(other, pod));
    let stranded = i64::try_from(pods.iter().filter(has_nowhere).count()).unwrap_or(i64::MAX);
    if most <= 0 {
        let message =
            format!("the budget {name} allows no disruption even with every Pod healthy, and covers one on {node}");
        found.refusals.push(Refusal::new(&DRAIN_BLOCKED, message));
    } else if stranded > most {
        let message =
            format!("the budget {name} can spare {most} of the {stranded} Pods on {node} that no other node can take");
        found.refusals.push(Refusal::new(&DRAIN_BLOCKED, message));
    } else if count("disruptionsAllowed") == 0 {
        found
            .warnings
            .push(format!("the budget {name} allows no disruption just now, so the drain of {node} may wait"));
    }
}

fn controller(pod: &Value) -> Option<&Value> {
    items(pod, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true)
}

fn is_finished(pod: &Value) -> bool {
    matches!(text(pod, "/status/phase"), "Succeeded" | "Failed") || !pod["metadata"]["deletionTimestamp"].is_null()
}

fn loss(pod: &Value) -> Option<String> {
    if pod["metadata"]["annotations"][SAFE_TO_EVICT] == "true" {
        return None;
    }
    let scratch = items(pod, "/spec/volumes").iter().find(|volume| volume.get("emptyDir").is_some());
    match (controller(pod), scratch) {
        (None, _) => Some("has no controller, so nothing would make it again".to_owned()),
        (_, Some(volume)) => Some(format!("would lose its emptyDir `{}`", text(volume, "/name"))),
        _ => None,
    }
}

/// Whether it may come to a cordoned node: by a toleration, or by naming it, which no scheduler is asked about.
pub fn tolerates_cordon(pod: &Value) -> bool {
    let is_scheduled =
        items(pod, "/metadata/managedFields").iter().all(|it| it.pointer("/fieldsV1/f:spec/f:nodeName").is_none());
    !is_scheduled || tolerates(pod, &serde_json::json!({"key": CORDON_TAINT, "effect": "NoSchedule"}))
}

fn tolerates(pod: &Value, taint: &Value) -> bool {
    items(pod, "/spec/tolerations").iter().any(|it| {
        let fits = |field: &str| text(it, field).is_empty() || text(it, field) == text(taint, field);
        fits("/key") && fits("/effect") && (it["operator"] == "Exists" || text(it, "/value") == text(taint, "/value"))
    })
}

/// As far as taints and a node selector tell.
fn could_take(node: &Value, pod: &Value) -> bool {
    // A node that is being drained takes Pods again before the next one's turn.
    let is_lent = node["metadata"]["annotations"].get(CORDONED).is_some();
    let is_passing = |taint: &Value| taint["effect"] == "PreferNoSchedule" || is_lent && taint["key"] == CORDON_TAINT;
    let mut wanted = pod["spec"]["nodeSelector"].as_object().into_iter().flatten();
    wanted.all(|(key, value)| node["metadata"]["labels"][key] == *value)
        && items(node, "/spec/taints").iter().all(|taint| is_passing(taint) || tolerates(pod, taint))
}

pub fn selects(selector: &Value, pod: &Value) -> bool {
    let labels = &pod["metadata"]["labels"];
    let holds = |rule: &Value| {
        let own = labels.get(text(rule, "/key"));
        let is_among = own.is_some_and(|own| items(rule, "/values").contains(own));
        match text(rule, "/operator") {
            "In" => is_among,
            "NotIn" => !is_among,
            "Exists" => own.is_some(),
            _ => own.is_none(),
        }
    };
    selector.is_object()
        && selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && items(selector, "/matchExpressions").iter().all(holds)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(owner: &str, volumes: Value) -> Value {
        let owners = Vec::from_iter((!owner.is_empty()).then(|| json!({"kind": owner, "controller": true})));
        let metadata = json!({"name": "web", "namespace": "n", "labels": {"app": "web"}, "ownerReferences": owners});
        json!({"metadata": metadata, "spec": {"nodeName": "a", "volumes": volumes}, "status": {"phase": "Running"}})
    }

    fn budget(expected: u8, desired: u8, allowed: u8) -> Value {
        let selector = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]});
        let status = json!({"expectedPods": expected, "desiredHealthy": desired, "disruptionsAllowed": allowed});
        json!({"metadata": {"name": "b", "namespace": "n"}, "spec": {"selector": selector}, "status": status})
    }

    #[test]
    fn what_can_never_pass_is_refused_and_what_may_is_told() {
        let (web, scratch) = (pod("ReplicaSet", json!([])), json!([{"name": "tmp", "emptyDir": {}}]));
        let open = json!({"metadata": {"name": "b"}});
        let tainted = json!({"metadata": {"name": "b"}, "spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}});
        for (other, pods, budgets, expected) in [
            (&open, vec![web.clone(), web.clone()], vec![budget(2, 1, 1)], ""),
            (&open, vec![pod("DaemonSet", scratch.clone())], vec![budget(1, 1, 0)], ""),
            (&open, vec![web.clone()], vec![budget(2, 1, 0)], "may wait"),
            (&open, vec![web.clone()], vec![budget(1, 1, 0)], "every Pod healthy, and covers one on a [drain-blocked]"),
            (&open, vec![web.clone()], vec![budget(2, 1, 1), budget(2, 1, 1)], "never be evicted [drain-blocked]"),
            (&tainted, vec![web.clone(), web.clone()], vec![budget(2, 1, 1)], "no other node can take [drain-blocked]"),
            (&open, vec![pod("", json!([]))], vec![], "make it again [drain-loses-data]"),
            (&open, vec![pod("Job", scratch)], vec![], "`tmp` [drain-loses-data]"),
        ] {
            let found = foresee(&["a".to_owned()], std::slice::from_ref(other), &pods, &budgets);
            let said: Vec<_> = found.refusals.iter().map(Refusal::to_string).chain(found.warnings).collect();
            assert!(said.len() == usize::from(!expected.is_empty()) && said.concat().ends_with(expected), "{said:?}");
        }
    }
}
