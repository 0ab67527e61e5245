use std::collections::HashMap;

use kubewright_catalog::Version;
use kubewright_finding::Finding;
use kubewright_yaml::Node;

use crate::input::text;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "version-skew",
    summary: "Cluster API's machines have a version that cannot join their control plane",
    explanation: "\
kubeadm joins a node only to a control plane of its own minor release, and a kubelet may be at most three minor \
releases older than the API server and never newer. Cluster API accepts such objects, and its preflight checks then \
keep a MachineSet from making machines: for scaling up, and for replacing a broken one. This was read from Cluster \
API's source, not run.

Give the workers the control plane's version. During an upgrade they lag for a while, so this is a warning. A check \
that is named in `machineset.cluster.x-k8s.io/skip-preflight-checks` is not reported.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

/// Each kind that makes workers, and where their spec is.
const MAKERS: [(&str, &str); 4] = [
    ("MachineDeployment", "spec.template.spec"),
    ("MachineSet", "spec.template.spec"),
    ("MachinePool", "spec.template.spec"),
    ("Machine", "spec"),
];
const MOST_MINORS_BEHIND: u16 = 3;

/// A namespace and a name.
type Name<'a> = (&'a str, &'a str);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let planes = control_planes(subject);
    for (kind, spec) in MAKERS.into_iter().filter(|_| !planes.is_empty()) {
        for maker in subject.foreign(kind).filter(|maker| label(maker, "cluster.x-k8s.io/control-plane").is_none()) {
            let plane = planes.get(&(text(maker, "metadata.namespace"), text(maker, "spec.clusterName")));
            findings.extend(plane.zip(maker.at(spec)).and_then(|(plane, spec)| skew(maker, spec, plane)));
        }
    }
}

/// Where each cluster's control plane has its version.
fn control_planes<'a>(subject: &Subject<'a>) -> HashMap<Name<'a>, &'a Node> {
    let name = |object: &'a Node, name| (text(object, "metadata.namespace"), name);
    let objects =
        || subject.foreign("KubeadmControlPlane").filter_map(|plane| Some((plane, plane.at("spec.version")?)));
    let by_name: HashMap<_, _> =
        objects().map(|(plane, version)| (name(plane, text(plane, "metadata.name")), version)).collect();
    let labelled = objects().filter_map(|(plane, version)| {
        Some((name(plane, label(plane, "cluster.x-k8s.io/cluster-name")?.as_str()?), version))
    });
    let referred = subject.foreign("Cluster").filter_map(|cluster| {
        let own = by_name.get(&name(cluster, text(cluster, "spec.controlPlaneRef.name"))).copied();
        Some((name(cluster, text(cluster, "metadata.name")), own.or(cluster.at("spec.topology.version"))?))
    });
    labelled.chain(referred).collect()
}

fn label<'a>(object: &'a Node, key: &str) -> Option<&'a Node> {
    object.at("metadata.labels")?.get(key)
}

fn skew(maker: &Node, spec: &Node, plane: &Node) -> Option<Finding> {
    let written = spec.get("version")?;
    let version = |node: &Node| node.as_str()?.parse::<Version>().ok();
    let (own, theirs) = (version(written)?, version(plane)?);
    let skipped =
        maker.at("metadata.annotations").and_then(|all| all.get("machineset.cluster.x-k8s.io/skip-preflight-checks"));
    let is_checked = |check: &str| {
        !skipped.and_then(Node::as_str).unwrap_or_default().split(',').any(|name| [check, "All"].contains(&name.trim()))
    };
    let uses_kubeadm = text(spec, "bootstrap.configRef.kind").starts_with("KubeadmConfig");
    let why = match theirs.minor.checked_sub(own.minor) {
        None if is_checked("KubernetesVersionSkew") => "a kubelet may not be newer than the API server",
        Some(behind) if behind > MOST_MINORS_BEHIND && is_checked("KubernetesVersionSkew") => {
            "a kubelet may be at most three minor releases behind"
        }
        Some(0) => return None,
        _ if uses_kubeadm && is_checked("KubeadmVersionSkew") => {
            "kubeadm joins only a control plane of its own minor release"
        }
        _ => return None,
    };
    let (kind, name) = (text(maker, "kind"), text(maker, "metadata.name"));
    let message = format!("{kind} `{name}` is at {own}, but its control plane is at {theirs}: {why}");
    let finding = Finding::warning(RULE.name, written.span.clone(), message).label("no new machine joins");
    Some(finding.help(format!("write {theirs}")).related(plane.span.clone(), "the control plane's"))
}
