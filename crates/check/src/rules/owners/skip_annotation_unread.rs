use kubewright_finding::{Edit, Finding};
use kubewright_yaml::{Entry, Node, Value, edit};

use super::skip_annotation;
use crate::input::cluster_api::REFUSED;
use crate::{Addon, Evidence, MachineRole, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "skip-annotation-unread",
    summary: "Cluster API's skip annotation is a label, is misspelt, is on the wrong object or says `false`",
    explanation: "\
Cluster API looks for the exact key among the annotations of the KubeadmControlPlane itself, and never at its value. \
A label does nothing. Nor does an annotation of the Cluster, of the machines, or of a template's own `metadata`. \
With a ClusterClass it belongs in `spec.topology.controlPlane.metadata`. This was read from Cluster API's source, \
not run.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(object) = subject.cluster_api().filter(|object| object.role == MachineRole::ControlPlane) else { return };
    let is_template = object.is_template();
    let home =
        if is_template { "`spec.template.metadata.annotations`" } else { "the control plane's `metadata.annotations`" };
    let mut others = vec![
        object.object.at("spec.machineTemplate.metadata"),
        object.object.at("spec.template.spec.machineTemplate.metadata"),
    ];
    others.extend([
        object.object.get("metadata").filter(|_| is_template),
        object.cluster.as_ref().and_then(|cluster| cluster.get("metadata")),
    ]);
    let elsewhere =
        others.into_iter().flatten().flat_map(|metadata| ["annotations", "labels"].map(|key| metadata.get(key)));
    let elsewhere: Vec<&Entry> = elsewhere.flatten().flat_map(Node::entries).collect();

    for addon in Addon::ALL {
        let key = skip_annotation(addon);
        if let Some(entry) = object.annotations.iter().find(|entry| entry.key == key) {
            findings.extend(value(entry));
            continue;
        }
        let mut unread = |entry: &Entry, problem: String, help: String, repair: Option<Edit>| {
            let finding = Finding::error(RULE.name, entry.key_span.clone(), format!("{} {problem}", entry.key));
            findings
                .push(finding.label(format!("Cluster API goes on rewriting {}", addon.name())).help(help).fix(repair));
        };
        for entry in object.labels.iter().filter(|entry| means(&entry.key, addon)) {
            unread(
                entry,
                "is a label, and only an annotation counts".to_owned(),
                "move it under `annotations`".to_owned(),
                None,
            );
        }
        for entry in object.annotations.iter().filter(|entry| means(&entry.key, addon)) {
            unread(
                entry,
                format!("is not {key}"),
                "write that (`--fix` does)".to_owned(),
                edit::rename_key(entry, &key),
            );
        }
        for entry in elsewhere.iter().filter(|entry| means(&entry.key, addon)) {
            unread(entry, "does not reach the control plane from here".to_owned(), format!("move it to {home}"), None);
        }
    }
}

/// Whether a key is meant for the addon's annotation, however it is spelt.
fn means(key: &str, addon: Addon) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(['-', '_'], "");
    let (group, name) = key.rsplit_once('/').unwrap_or(("", key));
    let is_cluster_apis = group.is_empty() || group.contains("cluster") && group.ends_with("k8s.io");
    is_cluster_apis && letters(name) == letters(&format!("skip{}", addon.name()))
}

fn value(entry: &Entry) -> Option<Finding> {
    let place = entry.value.span.clone();
    match &entry.value.value {
        Value::String(text) if text.eq_ignore_ascii_case("false") => Some(
            Finding::warning(RULE.name, place, format!("{} skips the addon whatever its value", entry.key))
                .label("`false` skips it too")
                .help("delete the annotation to let Cluster API manage the addon"),
        ),
        Value::Bool(_) => Some(
            Finding::error(RULE.name, place, format!("{} must have a string for its value", entry.key))
                .label(REFUSED)
                .help("write \"\""),
        ),
        _ => None,
    }
}
