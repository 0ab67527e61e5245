use kubewright_catalog::{Minor, boolean};
use kubewright_finding::{Finding, Severity};
use kubewright_render::{Sight, folder_advice};

use super::needs::{finding, user_needs};

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "log-cannot-rotate",
    summary: "A log is mounted as a single file, so it cannot be rotated",
    explanation: "\
A log is rotated by renaming it, and a file that is itself a mount point cannot be renamed. At its size limit \
(`audit-log-maxsize`, 100 MB unless set) the API server reports `device or resource busy` and the log stops growing.

Mount the log's folder, not the file.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// Before this a size of 0 meant the default.
const ZERO_STOPS_ROTATION: Minor = Minor(36);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for (pod, need) in user_needs(subject) {
        let rotates = match need.flag.as_str() {
            "audit-log-path" => {
                pod.view.flag("audit-log-maxsize") != Some("0") || subject.release.minor() < ZERO_STOPS_ROTATION
            }
            "log-outputs" => pod.view.flag("enable-log-rotation").and_then(boolean) == Some(true),
            _ => false,
        };
        if rotates && matches!(&need.sight, Sight::Mounted { mount, .. } if mount.mount_path == need.path) {
            let message = format!("{} is mounted as a single file, so {} cannot rotate it", need.path, need.component);
            let is_shared = subject.renderer().is_shared(&kubewright_render::paths::parent(&need.path), &pod.view);
            let help = if is_shared {
                format!("{}, and mount that folder", folder_advice(need))
            } else {
                "mount its folder instead, with `pathType: DirectoryOrCreate`".to_owned()
            };
            let found = finding(subject, RULE.name, Severity::Warning, need, message);
            findings.push(found.label("logging stops when the file reaches its size limit").help(help));
        }
    }
}
