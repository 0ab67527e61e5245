use std::cell::LazyCell;

use kubewright_finding::{Finding, Severity};

use super::needs::{advise_mount, finding, planned_mounts, unmounted};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "output-lost",
    summary: "A log or data folder is on no volume, so it is lost with the container",
    explanation: "\
What a component writes outside its volumes stays in its container. An audit log there never appears on the node, \
and is gone at the next restart. For etcd's `data-dir` or `wal-dir` that loses the member's data, and is an error.

Mount the folder writable through `extraVolumes`; `--fix` does. Move etcd's data with `etcd.local.dataDir`, which \
kubeadm mounts. kubewright's own commands add the mount.",
    evidence: Evidence::Pods,
    on_node: OnNode::Repaired,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let (renderer, plan) = (LazyCell::new(|| subject.renderer()), LazyCell::new(|| planned_mounts(subject)));
    for (pod, need, path) in unmounted(subject).filter(|(_, need, _)| need.role.is_output()) {
        if renderer.volume_for(need, &pod.view).is_none() {
            continue;
        }
        let message = format!("{} writes {path} inside its container, not on the node", need.component);
        let (severity, effect) = if pod.view.read_only_root {
            (Severity::Error, "on no volume, and the container's own files are read-only")
        } else if matches!(need.flag.as_str(), "data-dir" | "wal-dir") {
            (Severity::Error, "on no volume, so the member's data is gone when the container restarts")
        } else {
            (Severity::Warning, "on no volume, so it is lost when the container restarts")
        };
        let found = finding(subject, RULE.name, severity, need, message).label(effect);
        findings.push(match pod.view.path_for(path) {
            _ if need.flag == "data-dir" => found.help("set etcd.local.dataDir instead, which kubeadm mounts"),
            Some(inside) => found.help(format!("that is a path on the node; write {inside}, where a volume shows it")),
            None => advise_mount(subject, &plan, pod, path, found),
        });
    }
}
