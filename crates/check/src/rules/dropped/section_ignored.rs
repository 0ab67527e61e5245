use std::collections::HashSet;

use kubewright_finding::{Finding, Severity};
use kubewright_yaml::{Node, Value};

use crate::{Evidence, MachineRole, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "section-ignored",
    summary: "A worker's Cluster API config has a section that only control planes read",
    explanation: "\
Workers only ever join, so Cluster API gives them `joinConfiguration` and nothing else. The CRD accepts \
`initConfiguration` and `clusterConfiguration` in a KubeadmConfigTemplate, but no machine sees them. This was read \
from Cluster API's source, not run.

Move node settings to `joinConfiguration`, and the cluster's to the KubeadmControlPlane. A section that only repeats \
`joinConfiguration` loses nothing, and gets a note.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(worker) = subject.cluster_api().filter(|object| object.role == MachineRole::Worker) else { return };
    let sections = [
        ("initConfiguration", "move its settings to `joinConfiguration`"),
        ("clusterConfiguration", "move its settings to the KubeadmControlPlane, or delete it"),
    ];
    for (section, help) in sections {
        let Some(entry) = worker.spec.entry(section).filter(|entry| !is_covered(&entry.value, None)) else { continue };
        let is_repeated = is_covered(&entry.value, worker.spec.get("joinConfiguration"));
        let severity = if is_repeated { Severity::Note } else { Severity::Error };
        let message = format!("workers never read `{section}`");
        let help = if is_repeated { "delete it: `joinConfiguration` says the same" } else { help };
        findings.push(
            Finding::new(RULE.name, severity, entry.key_span.clone(), message).label("it does nothing").help(help),
        );
    }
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
