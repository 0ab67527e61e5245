//! Faults that show only on a node or in its cluster. The node commands find them, so they have no fixtures.

use crate::{Evidence, OnNode, Rule};

pub(super) const RULES: &[Rule] = &[COMPONENT_FAILED, DIFFERS_FROM_CLUSTER];

pub const COMPONENT_FAILED: Rule = Rule {
    name: "component-failed",
    summary: "A component exited, or the kubelet cannot start it",
    explanation: "\
The message quotes the component's own error, and the finding sits on the setting that the error names. Its whole log \
is in `/var/log/pods`, and the kubelet's in `journalctl -u kubelet`.

It is an error when no retry can cure it, as with a bad flag or file. It is a warning, and the wait goes on, when the \
component lacks something that may still come, such as etcd. Mend the setting and run the command again.",
    evidence: Evidence::Line,
    on_node: OnNode::StopsStock,
    check: None,
};

pub const DIFFERS_FROM_CLUSTER: Rule = Rule {
    name: "differs-from-cluster",
    summary: "A join's file and the cluster disagree on a setting",
    explanation: "\
kubeadm's `join` ignores a Cluster, Kubelet or KubeProxy configuration in its file, and uses the cluster's. kubewright \
compares each setting that is written there, and a difference that affects the node is an error.

Pass `--cluster-config file` to make the file's values the node's own, or `--cluster-config cluster` to ignore them. \
To change the whole cluster, run `kubewright apply` first. No node can have its own subnets, endpoint, encryption keys \
or token issuer.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: None,
};
