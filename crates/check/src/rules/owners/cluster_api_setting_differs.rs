use kubewright_finding::Finding;
use kubewright_yaml::Node;

use crate::input::cluster_api::FROM_CLUSTER;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "cluster-api-setting-differs",
    summary: "A kubeadm field disagrees with the Cluster API field for the same thing",
    explanation: "\
Cluster API copies the Cluster's `clusterNetwork` into kubeadm's `networking` only where that is empty, while \
infrastructure providers and network plugins go on reading the Cluster. It takes the version from the control \
plane's `spec.version`. Where both are written and differ, each reader believes another. This was read from Cluster \
API's source, not run.

Keep Cluster API's field and delete kubeadm's.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(object) = subject.cluster_api() else { return };
    let of_cluster = FROM_CLUSTER.map(|(theirs, own)| (own, theirs, object.cluster.as_ref()));
    for (own, theirs, holder) in
        of_cluster.into_iter().chain([("kubernetesVersion", "spec.version", Some(&object.object))])
    {
        let Some((written, other)) = object
            .spec
            .at(format!("clusterConfiguration.{own}"))
            .and_then(|node| subject.known(node))
            .zip(holder.and_then(|holder| holder.at(theirs)))
        else {
            continue;
        };
        let value = other
            .as_str()
            .into_iter()
            .chain(other.items().iter().filter_map(Node::as_str))
            .collect::<Vec<_>>()
            .join(",");
        if !value.is_empty()
            && !subject.is_unknown(&value)
            && value.trim_start_matches('v') != written.text.trim_start_matches('v')
        {
            findings.push(
                Finding::warning(
                    RULE.name,
                    written.span(),
                    format!("`{own}` is {}, but `{theirs}` is {value}", written.text),
                )
                .label("kubeadm and Cluster API each follow their own")
                .help(format!("delete `{own}`"))
                .related(other.span.clone(), "Cluster API's"),
            );
        }
    }
}
