use std::cell::LazyCell;

use kubewright_finding::{Finding, Severity};

use super::needs::{advise_mount, effect, finding, planned_mounts, unmounted};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "path-not-mounted",
    summary: "A file or socket that a component needs is outside every volume of its Pod",
    explanation: "\
The control plane runs in containers, which see only what is mounted into them. kubeadm mounts the PKI and little \
else, so a flag that names `/etc/kubernetes/encryption.yaml` finds nothing, and `init` waits for minutes without \
naming the cause. The same goes for what those files name in turn, such as a KMS socket or a webhook's certificate, \
and for a link that leads out of its volume.

Add the path to the component's `extraVolumes`; `--fix` does. Where a volume already shows the file under another \
path, use that path. etcd has no `extraVolumes` and needs a patch file. kubewright's own commands add the mount.",
    evidence: Evidence::Pods,
    on_node: OnNode::Repaired,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let plan = LazyCell::new(|| planned_mounts(subject));
    for (pod, need, path) in unmounted(subject).filter(|(_, need, _)| !need.role.is_output()) {
        let mut message = format!("{} cannot see {path}", need.component);
        if path != need.path {
            message += &format!(", to which {} is a link", need.path);
        }
        if !need.via.is_empty() {
            message += &format!(", named by {}", need.named_by());
        }
        let found = finding(subject, RULE.name, Severity::Error, need, message)
            .label(format!("outside every volume of the pod, so {}", effect(pod, need)));
        findings.push(match pod.view.path_for(path).filter(|_| path == need.path) {
            Some(inside) => {
                let mut flags = subject.flags_named(need.component, &need.flag).filter(|_| need.via.is_empty());
                let edit = flags.find(|flag| flag.value == path).and_then(|flag| flag.set_value(&inside));
                found.help(format!("that is its path on the node; write {inside}, where a volume shows it")).fix(edit)
            }
            None => advise_mount(subject, &plan, pod, path, found),
        });
    }
}
