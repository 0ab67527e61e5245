use kubewright_finding::{Finding, Severity};

use super::skip_annotation;
use crate::{Addon, Evidence, MachineRole, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "addon-skipped-by-one",
    summary: "kubeadm and Cluster API disagree on whether to leave an addon alone",
    explanation: "\
Two programs manage CoreDNS and kube-proxy. kubeadm installs them unless `skipPhases` says not to. Cluster API \
rewrites the image of whatever has their names at every reconcile, unless the control plane has a skip annotation. \
Neither reads the other's switch, so a CoreDNS from Helm is overwritten, or one that nobody wanted is installed and \
never upgraded. This was read from Cluster API's source, not run.

Set both: the phase `addon/coredns` with the annotation `controlplane.cluster.x-k8s.io/skip-coredns`, and likewise \
for kube-proxy.",
    evidence: Evidence::Config,
    on_node: OnNode::Handled,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(object) = subject.cluster_api().filter(|object| object.role == MachineRole::ControlPlane) else { return };
    if subject.documents.init.as_ref().is_some_and(|init| init.is_unknown("skipPhases")) {
        return;
    }
    for addon in Addon::ALL {
        let (key, phase, name) = (skip_annotation(addon), addon.phase(), addon.name());
        // What a ClusterClass patch or the Cluster adds is not seen.
        let severity = if subject.context.hidden.is_none() { Severity::Warning } else { Severity::Note };
        findings.extend(match (subject.skips(addon), object.annotations.iter().find(|entry| entry.key == key)) {
            (Some(place), None) => {
                let severity = if object.metadata_complete { severity } else { Severity::Note };
                let message = format!("kubeadm skips {phase}, but the control plane lacks the annotation {key}");
                let holder = if object.is_template() {
                    "the Cluster's `spec.topology.controlPlane.metadata"
                } else {
                    "`metadata"
                };
                Some(
                    Finding::new(RULE.name, severity, place, message)
                        .label(format!("Cluster API will rewrite the image of any {name} that you install"))
                        .help(format!("add `{key}: \"\"` to {holder}.annotations`")),
                )
            }
            (None, Some(entry)) => Some(
                Finding::new(
                    RULE.name,
                    severity,
                    entry.key_span.clone(),
                    format!("{key} stops only Cluster API's updates"),
                )
                .label(format!("kubeadm still installs {name}, which nothing then upgrades"))
                .help(format!("add {phase} to `initConfiguration.skipPhases`, or delete the annotation")),
            ),
            _ => None,
        });
    }
}
