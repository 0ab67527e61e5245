use kubewright_catalog::boolean;
use kubewright_catalog::{Component, Minor};
use kubewright_finding::Finding;

use super::providers::{PROVIDER, built_in, flags_of};

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "cloud-allocator-unavailable",
    summary: "Pod ranges are to come from the cloud, and the controller manager has no built-in GCE provider",
    explanation: "\
`cidr-allocator-type: CloudAllocator` takes each node's Pod range from GCE, through the built-in provider. Without that \
provider the controller manager exits when it starts to allocate, and from 1.32 it refuses the flag outright.

Move the flag to GCE's cloud-controller-manager, and set `allocate-node-cidrs` to false here.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const ALWAYS_REFUSED: Minor = Minor(32);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(manager) = flags_of(subject, Component::ControllerManager) else { return };
    let Some(flag) = manager.get("cidr-allocator-type").filter(|flag| flag.value == "CloudAllocator") else { return };
    let has_gce = manager.get(PROVIDER).is_some_and(|provider| {
        subject.is_unknown(provider.value) || built_in(subject, provider).is_some_and(|provider| provider.name == "gce")
    });
    let allocates = || {
        let value = subject.renderer().flag_value(manager.component, "allocate-node-cidrs");
        value.is_some_and(|value| boolean(&value) == Some(true))
    };
    if subject.release.minor() >= ALWAYS_REFUSED || (!has_gce && allocates()) {
        let message = "cidr-allocator-type `CloudAllocator` needs the built-in GCE provider, which is not in use";
        findings.push(
            Finding::error(RULE.name, flag.value_span.clone(), message)
                .label("kube-controller-manager exits")
                .help("move the flag to the cloud-controller-manager, and set allocate-node-cidrs to false here"),
        );
    }
}
