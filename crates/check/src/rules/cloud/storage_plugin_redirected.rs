use std::collections::HashSet;

use kubewright_catalog::ServedBy;
use kubewright_finding::{Finding, Severity};

use super::volumes::plugin_uses;
use crate::input::text;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "storage-plugin-redirected",
    summary: "A StorageClass or a volume works only once a CSI driver is installed",
    explanation: "\
Kubernetes hands the objects of the AWS, Azure, GCE, OpenStack, vSphere and Portworx plugins to their CSI drivers. They \
work unchanged once the driver is installed, and kubeadm installs none.

Install the driver. With no cluster's config or version, this is a note. A `CSIDriver` object in the same file clears this finding, and `kubewright drift` asks the running \
cluster.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let installed: HashSet<_> = subject.foreign("CSIDriver").map(|driver| text(driver, "metadata.name")).collect();
    // With no cluster or version in sight, nothing suggests that the driver is missing.
    let severity = if subject.documents.cluster.is_some() || subject.context.version.is_some() {
        Severity::Warning
    } else {
        Severity::Note
    };
    for used in plugin_uses(subject) {
        if let ServedBy::Redirected(driver) = used.standing
            && !installed.contains(driver)
        {
            let (object, plugin, minor) = (used.object, used.plugin.name, subject.release.minor());
            let message = format!("{object} uses {plugin}, which {minor} redirects to the CSI driver {driver}");
            findings.push(
                Finding::new(RULE.name, severity, used.span, message)
                    .label("it does not work until that driver is installed")
                    .help(format!("install {driver}, and name it in new classes and volumes")),
            );
        }
    }
}
