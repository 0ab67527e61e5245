use kubewright_finding::{Finding, Severity};
use kubewright_render::{PATH_NEEDS_FOLDER, folder_advice};

use super::needs::{finding, unmounted};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: PATH_NEEDS_FOLDER,
    summary: "An output is on no volume, and its folder is shared with other programs",
    explanation: "\
A log such as `/var/log/audit.log` is on no volume, so it is lost with the container. It cannot be mounted alone, \
because rotation renames it, and mounting all of `/var/log` writable would hand the component every other log.

Give it a folder of its own, such as `/var/log/kube-apiserver/audit.log`, and mount that. Stock kubeadm starts such a \
cluster, so `check` warns; kubewright's own commands refuse it.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    // There it is the renderer that refuses, when it adds the mounts.
    if subject.context.on_node {
        return;
    }
    for (pod, need, path) in unmounted(subject).filter(|(_, need, _)| need.role.is_output()) {
        if subject.renderer().volume_for(need, &pod.view).is_none() {
            let message = format!("{} writes {path} inside its container, not on the node", need.component);
            findings.push(
                finding(subject, RULE.name, Severity::Warning, need, message)
                    .label("on no volume, so it is lost when the container restarts")
                    .help(format!("{}, and mount that folder", folder_advice(need))),
            );
        }
    }
}
