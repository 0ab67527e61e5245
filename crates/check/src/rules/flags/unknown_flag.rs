use kubewright_catalog::{Absence, Component};
use kubewright_finding::{Finding, nearest};

use crate::UserFlag;
use crate::rules::refusal::{Process, mend_case, weigh};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "unknown-flag",
    summary: "A component is given a flag that it does not have",
    explanation: "\
kubeadm passes `extraArgs` and `kubeletExtraArgs` on unread, and a component exits on a flag that it does not know: \
one that is misspelt, belongs to another component, or came with a later release.

The finding names the component that has the flag, the release that added it, or the nearest spelling. `--fix` mends \
a name whose only fault is its case. For a vendor's build with flags of its own, run `kubewright catalog learn`.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// Where each component's flags go.
const HOMES: [(Component, &str); 6] = [
    (Component::ApiServer, "move it to apiServer.extraArgs"),
    (Component::ControllerManager, "move it to controllerManager.extraArgs"),
    (Component::Scheduler, "move it to scheduler.extraArgs"),
    (Component::Kubelet, "move it to nodeRegistration.kubeletExtraArgs"),
    (Component::Etcd, "move it to etcd.local.extraArgs"),
    (Component::KubeProxy, "set its field in a KubeProxyConfiguration"),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject) {
        for (flag, absence) in process.lacking() {
            if !matches!(absence, Absence::Removed { .. }) {
                findings.push(weigh(&absence, process.release, finding(process, flag, &absence)));
            }
        }
    }
}

fn finding(process: Process<'_>, flag: &UserFlag<'_>, absence: &Absence) -> Finding {
    let names = || process.release.flags(process.component).map(|known| known.name);
    let message = format!("{} has no flag {}{}", process.title(), flag.name, absence.clause());
    let finding = Finding::error(RULE.name, flag.name_span.clone(), message).label(process.exits());
    let owners = HOMES.iter().filter(|(owner, _)| process.release.flag(*owner, flag.name).is_some());
    let homes = Vec::from_iter(owners.map(|(owner, way)| format!("it is a flag of {owner}: {way}")));
    if matches!(absence, Absence::Added { .. }) {
        return finding.help("remove it until the cluster is upgraded");
    }
    if !homes.is_empty() {
        return finding.help(homes.join("; "));
    }
    match nearest(flag.name, names()) {
        Some(name) => finding
            .help(format!("did you mean `{name}`?"))
            .fix(mend_case(&flag.name_span, flag.name, [name]).filter(|_| process.set.get(name).is_none())),
        None => finding.help(format!("remove it; `{} --help` lists the flags", process.component)),
    }
}
