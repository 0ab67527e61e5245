use kubewright_catalog::Component;
use kubewright_finding::{Finding, Severity};
use kubewright_render::Entry;

use super::providers::{EXTERNAL, PROVIDER, built_in, flags_of, live_flag};
use crate::{Evidence, FlagSet, MachineRole, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "cloud-provider-mismatch",
    summary: "The kubelet and the controller manager are given different cloud providers",
    explanation: "\
With a built-in provider, the kubelet gives its node an ID, addresses and a zone, and the controller manager uses them \
to make routes and load balancers and to attach disks. If only one of the two has the provider, both start and the \
cloud's features do not work. Likewise a cloud-controller-manager sets up only the nodes whose kubelet has \
`cloud-provider: external`.

Give both the same `cloud-provider`. They differ on purpose only during a move to `external`.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// Where packages let a node add flags to its kubelet.
const OWN_FLAGS: [&str; 2] = ["/etc/default/kubelet", "/etc/sysconfig/kubelet"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let is_worker = subject.cluster_api().is_some_and(|object| object.role == MachineRole::Worker);
    let Some(manager) = flags_of(subject, Component::ControllerManager).filter(|_| !is_worker) else { return };
    let is_set_on_node = |path: &&str| subject.read(path).is_some_and(|file| file.text().contains("--cloud-provider"));
    if OWN_FLAGS.iter().any(is_set_on_node) {
        return;
    }
    let is_untold = |set: &FlagSet<'_>| set.get(PROVIDER).or(set.get("provider-id")).is_none();
    if let Some(flag) = manager.get(PROVIDER).filter(|flag| flag.value == EXTERNAL)
        && let Some(kubelet) = subject.kubelets().next().filter(|_| subject.kubelets().all(is_untold))
    {
        let message = "kube-controller-manager has cloud-provider `external`, but the config gives kubelet none";
        // Outside Cluster API the flag is often in the package's own file, which only `--root` shows.
        let is_seen = subject.cluster_api().is_some() || subject.disk().entry(OWN_FLAGS[0]) != Entry::Unknown;
        let has_other_flags = subject.kubelets().any(|set| !set.flags.is_empty());
        let severity = if is_seen || has_other_flags { Severity::Warning } else { Severity::Note };
        findings.push(
            Finding::new(RULE.name, severity, flag.value_span.clone(), message)
                .label("the cloud-controller-manager gives such nodes no ID, addresses or zone")
                .help(format!("set cloud-provider to `external` in {}, unless {} does", kubelet.field, OWN_FLAGS[0])),
        );
    }
    for kubelet in subject.kubelets() {
        let sides = [(manager, kubelet), (kubelet, manager)];
        findings.extend(sides.into_iter().find_map(|(set, other)| {
            let flag = live_flag(subject, set, PROVIDER).filter(|flag| built_in(subject, flag).is_some())?;
            let theirs = live_flag(subject, other, PROVIDER);
            if theirs.is_some_and(|theirs| theirs.value == flag.value || subject.is_unknown(theirs.value)) {
                return None;
            }
            let has = theirs.map_or("none".to_owned(), |theirs| format!("`{}`", theirs.value));
            let message =
                format!("{} has cloud-provider `{}`, but {} has {has}", set.component, flag.value, other.component);
            let finding = Finding::warning(RULE.name, theirs.unwrap_or(flag).value_span.clone(), message)
                .label("routes, load balancers and disks need it in both")
                .help(format!("set cloud-provider to `{}` in {} of {}", flag.value, other.field, other.kind));
            Some(match theirs {
                Some(_) => finding.related(flag.value_span.clone(), format!("{}'s provider", set.component)),
                None => finding,
            })
        }));
    }
}
