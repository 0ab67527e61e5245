use std::collections::HashSet;

use kubewright_config::Kind;
use kubewright_finding::{Finding, Span};
use kubewright_yaml::Node;

use crate::input::cluster_api::REFUSED;
use crate::input::text;
use crate::{Evidence, MachineRole, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "cluster-api-refuses",
    summary: "The management cluster refuses an object that kubeadm itself would accept",
    explanation: "\
Cluster API's CRDs and webhooks have rules of their own. In v1beta2 a flag's name may stand only once in its list. \
Each of `files` needs a path of its own, and takes `content` or `contentFrom` but not both. A control plane with its \
own etcd needs an odd number of replicas, and a worker \
may not have `controlPlane`. These were read from Cluster API's source, not run.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(object) = subject.cluster_api() else { return };
    let mut refuse = |span: &Span, message: String, help: &str| {
        let finding = Finding::error(RULE.name, span.clone(), message);
        findings.push(finding.label(REFUSED).help(help));
    };
    for set in subject.flag_sets().iter().filter(|_| object.is_v1beta2) {
        let mut seen = HashSet::new();
        for flag in set.flags.iter().filter(|flag| !flag.is_patched && !seen.insert(flag.name)) {
            let message = format!("{} stands twice in `{}`, whose names must be unique", flag.name, set.field);
            refuse(&flag.name_span, message, "join the values with a comma, or add the second with a patch");
        }
    }
    let mut paths = HashSet::new();
    for file in object.files() {
        let Some(path) = file.get("path") else { continue };
        if !paths.insert(text(file, "path")) {
            refuse(&path.span, format!("`files` holds {} twice", text(file, "path")), "merge the two entries");
        }
        if !text(file, "content").is_empty() && file.get("contentFrom").is_some_and(|from| !from.entries().is_empty()) {
            refuse(
                &path.span,
                format!("{} has both `content` and `contentFrom`", text(file, "path")),
                "keep one of them",
            );
        }
    }
    let is_even = |replicas: &&Node| replicas.to_json().as_i64().is_some_and(|count| count % 2 == 0);
    let has_own_etcd =
        object.role == MachineRole::ControlPlane && subject.node(Kind::Cluster, "etcd.external").is_none();
    if let Some(replicas) = object.object.at("spec.replicas").filter(is_even).filter(|_| has_own_etcd) {
        refuse(&replicas.span, "`replicas` is even, though the machines run etcd".to_owned(), "use 1, 3 or 5");
    }
    let section = object.spec.get("joinConfiguration").and_then(|join| join.entry("controlPlane"));
    if let Some(entry) = section.filter(|entry| object.role == MachineRole::Worker && !entry.value.is_null()) {
        let finding =
            Finding::error(RULE.name, entry.key_span.clone(), "a worker's joinConfiguration has `controlPlane`");
        findings.push(finding.label("the machine gets no bootstrap data").help("delete it"));
    }
}
