use kubewright_finding::{Finding, Severity};
use kubewright_render::{Need, Sight, folder_advice};

use super::needs::{finding, user_needs};
use super::volumes::user_volumes;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "path-read-only",
    summary: "A component must write to a volume that is mounted read-only",
    explanation: "\
An audit log or a data folder lies on a read-only volume: one with `readOnly: true`, or one of kubeadm's own such as \
the PKI folder. The component exits when it cannot open the file.

Give the output a folder of its own and mount it writable. If the volume holds nothing that the component reads, \
`--fix` sets `readOnly: false`.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// These are written only if what they should hold is not there yet.
const WRITTEN_IF_ABSENT: [&str; 2] = ["cert-dir", "flex-volume-plugin-dir"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let is_written = |need: &Need| need.role.is_output() && !WRITTEN_IF_ABSENT.contains(&need.flag.as_str());
    for (pod, need) in user_needs(subject).filter(|(_, need)| is_written(need)) {
        let Sight::Mounted { mount, .. } = &need.sight else { continue };
        if !mount.read_only {
            continue;
        }
        let message = format!("{} cannot write {}: the volume {} is read-only", need.component, need.path, mount.name);
        let mut found = finding(subject, RULE.name, Severity::Error, need, message)
            .label("it will exit at start")
            .help(format!("{}, and mount that folder writable", folder_advice(need)));
        let volumes = user_volumes(subject);
        let own = volumes.iter().find(|own| own.pod.component == pod.component && own.mount() == Some(mount));
        if let Some(own) = own {
            found = found.related(own.span("readOnly"), "made read-only here");
            let is_read = |other: &Need| !other.role.is_output() && pod.view.mount_of(&other.path) == Some(mount);
            if !pod.needs.iter().any(is_read) {
                found =
                    found.help("set `readOnly: false` on the volume (`--fix` does)").fix(own.set("readOnly", false));
            }
        }
        findings.push(found);
    }
}
