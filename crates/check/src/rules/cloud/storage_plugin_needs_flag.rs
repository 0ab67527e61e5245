use kubewright_catalog::{Component, ServedBy};
use kubewright_finding::{Finding, Span};

use super::providers::{PROVIDER, flags_of};
use super::volumes::{classes, describe, plugin_uses};
use crate::{Evidence, OnNode, Origin, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "storage-plugin-needs-flag",
    summary: "A built-in volume plugin is used, and the controller manager lacks the flag that turns it on",
    explanation: "\
Until a release redirects it to CSI, a cloud's volume plugin works only in a controller manager that has that cloud's \
provider. `kubernetes.io/host-path` provisions only under `enable-hostpath-provisioner`.

Add the flag to `controllerManager.extraArgs`, or use a CSI driver.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    // kind adds flags of its own.
    let is_whole = !matches!(subject.context.origin, Origin::KindPatches);
    let Some(manager) = flags_of(subject, Component::ControllerManager).filter(|_| is_whole) else { return };
    let mut report = |object: &str, plugin: &str, span: Span, setting: &str| {
        let message = format!("{object} uses {plugin}, which needs `{setting}` on kube-controller-manager");
        let help = format!("add it to {}, or use a CSI driver", manager.field);
        findings.push(Finding::error(RULE.name, span, message).label("no volume is made or attached").help(help));
    };
    for used in plugin_uses(subject).into_iter().filter(|used| used.standing == ServedBy::BuiltIn) {
        // The kubelet mounts an existing Azure share by itself.
        let Some(provider) = used.plugin.provider.filter(|_| used.is_class || used.plugin.field != "azureFile") else {
            continue;
        };
        let mut given = [PROVIDER, "external-cloud-volume-plugin"].into_iter().filter_map(|name| manager.get(name));
        if !given.any(|flag| flag.value == provider || subject.is_unknown(flag.value)) {
            report(&used.object, used.plugin.name, used.span, &format!("{PROVIDER}: {provider}"));
        }
    }
    if manager.get("enable-hostpath-provisioner").is_none_or(|flag| flag.as_bool() == Some(false)) {
        for (class, name, span) in classes(subject).filter(|(_, name, _)| *name == "kubernetes.io/host-path") {
            report(&describe(class), name, span, "enable-hostpath-provisioner: \"true\"");
        }
    }
}
