use std::collections::HashSet;

use kubewright_catalog::{Catalog, Release, Workflow};
use kubewright_finding::{Finding, Severity};
use kubewright_yaml::{Entry, Node, Value};

use crate::{Evidence, MachineRole, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "section-ignored",
    summary: "A worker's Cluster API config has a section that only control planes read",
    explanation: "\
Workers only ever join, so Cluster API gives them `joinConfiguration` and nothing else. The CRD accepts \
`initConfiguration` and `clusterConfiguration` in a KubeadmConfigTemplate, but no machine sees them. This was read \
from Cluster API's source, not run.

Move node settings to `joinConfiguration`. Addons and the cluster's settings belong to the KubeadmControlPlane. A section that only repeats \
`joinConfiguration` loses nothing, and gets a note.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(worker) = subject.cluster_api().filter(|object| object.role == MachineRole::Worker) else { return };
    for section in ["initConfiguration", "clusterConfiguration"] {
        let Some(entry) = worker.spec.entry(section).filter(|entry| !is_covered(&entry.value, None)) else { continue };
        let is_repeated = is_covered(&entry.value, worker.spec.get("joinConfiguration"));
        let severity = if is_repeated { Severity::Note } else { Severity::Error };
        let message = format!("workers never read `{section}`");
        let help = match (section, for_join(&entry.value, worker.spec.get("joinConfiguration")).as_slice()) {
            _ if is_repeated => "delete it: `joinConfiguration` says the same".to_owned(),
            ("clusterConfiguration", _) | (_, []) => "delete it: only the KubeadmControlPlane can set that".to_owned(),
            (_, keys) => format!("move `{}` to `joinConfiguration`, and delete the section", keys.join("` and `")),
        };
        findings.push(
            Finding::new(RULE.name, severity, entry.key_span.clone(), message).label("it does nothing").help(help),
        );
    }
}

/// The keys of an InitConfiguration that mean the same to `join`, and that `join` does not have yet.
pub(super) fn for_join<'a>(init: &'a Node, join: Option<&Node>) -> Vec<&'a str> {
    let is_join_phase = |phase: &Node| {
        let has_it = |release: Release| release.phases(Workflow::Join).any(|own| phase.as_str() == Some(own));
        Catalog::current().releases().any(has_it)
    };
    let fits = |entry: &&Entry| match entry.key.as_str() {
        "nodeRegistration" | "patches" | "timeouts" => true,
        "skipPhases" => entry.value.items().iter().all(is_join_phase),
        _ => false,
    };
    let is_new = |entry: &&Entry| !is_covered(&entry.value, join.and_then(|join| join.get(&entry.key)));
    init.entries().iter().filter(fits).filter(is_new).map(|entry| entry.key.as_str()).collect()
}

/// Whether every setting of `node` also stands in `other`.
fn is_covered(node: &Node, other: Option<&Node>) -> bool {
    match &node.value {
        Value::Map(entries) => {
            entries.iter().all(|entry| is_covered(&entry.value, other.and_then(|map| map.get(&entry.key))))
        }
        Value::List(items) => {
            let others: HashSet<_> = other.map(Node::items).unwrap_or_default().iter().map(Node::to_json).collect();
            items.iter().all(|item| others.contains(&item.to_json()))
        }
        Value::Null => true,
        _ => {
            let json = node.to_json();
            json == "" || json == 0 || other.is_some_and(|other| other.to_json() == json)
        }
    }
}
