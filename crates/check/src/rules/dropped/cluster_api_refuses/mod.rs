//! What Cluster API's CRDs and webhooks refuse of a new object.

mod config;
mod objects;

use kubewright_catalog::Component;
use kubewright_finding::Finding;

use crate::input::cluster_api::REFUSED;
use crate::rules::refusal::Inspection;
use crate::{Evidence, MachineRole, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "cluster-api-refuses",
    summary: "The management cluster refuses an object that kubeadm itself would accept",
    explanation: "\
Cluster API's CRDs and webhooks have rules of their own: for `files`, `users`, `diskSetup` and Ignition, for a control \
plane's replicas, version, rollout and certificate lifetimes, and for the names, selectors and ranges of a Cluster or a \
MachineDeployment. In v1beta2 a flag's name may stand only once in its list, and a section, list or string may not be \
empty. A worker may not have `controlPlane`.

These were read from the source of Cluster API 1.13, not run. What it refuses only as a change to an existing object \
is not checked.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let inspection = Inspection::new(subject, Component::Kubeadm, None);
    if let Some(object) = subject.cluster_api() {
        let spec = inspection.root(&object.spec);
        config::validate(subject, object, &spec);
        if object.role == MachineRole::ControlPlane {
            objects::control_plane(object, &inspection.root(&object.object), &spec);
        }
        let section = object.spec.get("joinConfiguration").and_then(|join| join.entry("controlPlane"));
        if let Some(entry) = section.filter(|entry| object.role == MachineRole::Worker && !entry.value.is_null()) {
            let message = "a worker's joinConfiguration has `controlPlane`";
            let finding = Finding::error(RULE.name, entry.key_span.clone(), message);
            findings.push(finding.label("the machine gets no bootstrap data").help("delete it"));
        }
    }
    let of_kind = |kind| {
        subject.foreign(kind).filter(|object| crate::input::text(object, "apiVersion").starts_with("cluster.x-k8s.io/"))
    };
    of_kind("Cluster").for_each(|cluster| objects::cluster(&inspection.root(cluster)));
    of_kind("MachineDeployment").for_each(|deployment| objects::machine_deployment(&inspection.root(deployment)));

    findings.extend(inspection.take_faults().into_iter().map(|fault| {
        Finding::error(RULE.name, fault.span, fault.problem).label(REFUSED).help(fault.help).fix(fault.fix)
    }));
}
