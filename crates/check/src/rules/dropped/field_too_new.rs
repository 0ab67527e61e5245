use kubewright_catalog::Minor;
use kubewright_finding::Finding;
use kubewright_yaml::Node;

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "field-too-new",
    summary: "Cluster API accepts a field that it cannot pass to this release's kubeadm",
    explanation: "\
Cluster API writes kubeadm's v1beta4 from Kubernetes 1.31, v1beta3 from 1.22, and v1beta2 before. Its CRDs take \
every field whatever the version, and it leaves out without a word those that the older API lacks. This was read \
from Cluster API's source, not run.

Upgrade first, or reach the same end another way: a patch can set a container's environment.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

const V1BETA3: Minor = Minor(22);
const V1BETA4: Minor = Minor(31);

/// A path in the object's config, and the first release that is given it.
const FIELDS: [(&str, Minor); 13] = [
    ("clusterConfiguration.apiServer.extraEnvs", V1BETA4),
    ("clusterConfiguration.controllerManager.extraEnvs", V1BETA4),
    ("clusterConfiguration.scheduler.extraEnvs", V1BETA4),
    ("clusterConfiguration.etcd.local.extraEnvs", V1BETA4),
    ("clusterConfiguration.certificateValidityPeriodDays", V1BETA4),
    ("initConfiguration.nodeRegistration.imagePullSerial", V1BETA4),
    ("joinConfiguration.nodeRegistration.imagePullSerial", V1BETA4),
    ("initConfiguration.nodeRegistration.imagePullPolicy", V1BETA3),
    ("joinConfiguration.nodeRegistration.imagePullPolicy", V1BETA3),
    ("initConfiguration.skipPhases", V1BETA3),
    ("joinConfiguration.skipPhases", V1BETA3),
    ("initConfiguration.patches.directory", V1BETA3),
    ("joinConfiguration.patches.directory", V1BETA3),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(object) = subject.cluster_api() else { return };
    for (path, since) in FIELDS.into_iter().filter(|(_, since)| subject.release.minor() < *since) {
        let Some(value) = object.spec.at(path).map(Node::to_json) else { continue };
        // The controller fills in kubeadm's own default here.
        if value.is_null() || value == "IfNotPresent" || value.as_array().is_some_and(Vec::is_empty) {
            continue;
        }
        let (node, key) = object.spec.closest(path);
        let message =
            format!("`{path}` takes effect only from Kubernetes {since}, and this is {}", subject.release.minor());
        let finding = Finding::error(RULE.name, key.unwrap_or(&node.span).clone(), message);
        findings.push(finding.label("Cluster API leaves it out").help("delete it, or raise the version"));
    }
}
