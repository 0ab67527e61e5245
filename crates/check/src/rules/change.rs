//! Why a change of a running cluster is refused. The planner meets these, and they are declared here for the manual.

use crate::{Evidence, OnNode, Rule};

pub(super) const RULES: &[Rule] = &[
    FIXED_SETTING,
    SHARED_SETTING,
    SETTING_OVERRIDDEN,
    CUTS_OFF_RUNNING,
    NEEDS_UPGRADE,
    UNKNOWN_NODE,
    WORKER_TAINTS,
    SECOND_MANIFEST,
    CA_REPLACED,
    NEEDS_SIGNING,
    DATA_UNREADABLE,
    KEY_NOT_SHARED,
    RETIRED_KEY,
    ETCD_QUORUM,
    ETCD_RELEASE,
    ADDON_WOULD_FAIL,
    FILES_DIFFER,
    UPGRADE_SKEW,
    UNSAFE_ROLLBACK,
    WRONG_HOST,
    HOST_UNFIT,
    DRAIN_BLOCKED,
    DRAIN_LOSES_DATA,
    MANIFEST_OWNED,
    NODE_NEEDED,
];

const fn refusal(name: &'static str, summary: &'static str, explanation: &'static str) -> Rule {
    Rule { name, summary, explanation, evidence: Evidence::Line, on_node: OnNode::Refuses, check: None }
}

pub const FIXED_SETTING: Rule = refusal(
    "fixed-setting",
    "A setting that a cluster or a node keeps for life would change",
    "Certificates, kubeconfigs, etcd's member list or running Pods hold the old value, and would be cut off. The \
message names what holds it. Write the old value again; for a node's own name, address or runtime, drain, reset and \
     join the node. `rotate ca` changes what concerns the CA, and `apply --all-nodes` moves the endpoint.",
);

pub const SHARED_SETTING: Rule = refusal(
    "shared-setting",
    "One node would have its own value of a setting that all must share",
    "A client would get one answer or another, by the node that it happens to reach. Apply it without `--this-node`.",
);

pub const SETTING_OVERRIDDEN: Rule = refusal(
    "setting-overridden",
    "A patch, a flag or a later file would win over a setting that the config changes",
    "The change would succeed and do nothing. Take the setting out of what the message names, or accept that with \
`--ignore-preflight-errors setting-overridden`.",
);

pub const CUTS_OFF_RUNNING: Rule = refusal(
    "cuts-off-running",
    "A component would start with the setting, but running Pods or clients would lose what they rely on",
    "Do first what the message says, which is often to drain the node. `--ignore-preflight-errors cuts-off-running` \
goes on regardless; `all` does not.",
);

pub const NEEDS_UPGRADE: Rule = refusal(
    "needs-upgrade",
    "`apply` would change a version",
    "Only `upgrade` checks skew, saves etcd and keeps the order of nodes. Run it, or give the file the version that the \
cluster runs.",
);

pub const UNKNOWN_NODE: Rule = refusal(
    "unknown-node",
    "An Init or JoinConfiguration has a name or address that no node has",
    "It is a slip, or a try at renaming a node, which keeps both for life. Mend the document or take it out.",
);

pub const WORKER_TAINTS: Rule = refusal(
    "worker-taints",
    "A worker's document changes its taints",
    "Kubernetes lets no kubelet do that. Run the `kubectl taint` command of the message as an administrator, and apply \
again.",
);

pub const SECOND_MANIFEST: Rule = refusal(
    "second-manifest",
    "The manifests folder holds a second file for a Pod that would restart",
    "The kubelet reads every file there whose name has no leading dot, backups too, and may run either. Move it out.",
);

pub const CA_REPLACED: Rule = refusal(
    "ca-replaced",
    "A component would no longer trust the cluster's CA",
    "Every node and Pod relies on that CA. Put the old file back, or keep its certificate in the bundle that the flag \
names.",
);

pub const NEEDS_SIGNING: Rule = refusal(
    "needs-signing",
    "A certificate needs a new name, and its CA's key is not on the node",
    "Have the CA's owner sign it for the names in the message, put it in place, and apply again.",
);

pub const DATA_UNREADABLE: Rule = refusal(
    "data-unreadable",
    "The new encryption config cannot decrypt objects that etcd holds",
    "They would be lost as the API server restarts. Keep the key, with its secret and its resources, until every object \
has been rewritten with another.",
);

pub const KEY_NOT_SHARED: Rule = refusal(
    "key-not-shared",
    "One API server would write with an encryption key that another cannot read",
    "Add a key everywhere in second place, then move it first everywhere, and only then drop the old one.",
);

pub const RETIRED_KEY: Rule = refusal(
    "retired-key",
    "An encryption key that was rotated away would come back",
    "The file is older than the last `rotate encryption-key`. Make your edit in a copy of the file that the control planes \
     have now. `--ignore-preflight-errors retired-key` goes on regardless; `all` does not.",
);

pub const ETCD_QUORUM: Rule = refusal(
    "etcd-quorum",
    "etcd would lose its quorum while a member restarts",
    "Another member is down or does not answer. Bring it back, or remove it if it is gone for good.",
);

pub const ETCD_RELEASE: Rule = refusal(
    "etcd-release",
    "etcd would start a release that its data or its other members are not ready for",
    "etcd moves one minor release at a time, never back, and only from a late patch release on every member. Apply the \
tag of the message first. `--ignore-preflight-errors EtcdPatchRelease` waives the patch release alone.",
);

pub const ADDON_WOULD_FAIL: Rule = refusal(
    "addon-would-fail",
    "The new CoreDNS could not start on the cluster's Corefile",
    "The Corefile uses something that this release has removed, and that has no safe replacement. Edit the ConfigMap \
`coredns` first.",
);

pub const FILES_DIFFER: Rule = refusal(
    "files-differ",
    "The control planes have different contents of a file that their flags name",
    "They would judge the same request differently. Give each the same content, and run the command again.",
);

pub const UPGRADE_SKEW: Rule = refusal(
    "upgrade-skew",
    "An upgrade would leave components too many releases apart",
    "A control plane moves one minor release at a time, and no kubelet may be newer than it or more than three behind. \
Follow the order of the message. `upgrade apply --force` overrides all but the first.",
);

pub const UNSAFE_ROLLBACK: Rule = refusal(
    "unsafe-rollback",
    "Going back would break version skew, etcd's quorum or tokens that Pods hold",
    "Roll the nodes back in the reverse order of the change, or `apply` the old config. `rollback --force` goes on \
regardless.",
);

pub const WRONG_HOST: Rule = refusal(
    "wrong-host",
    "A host is not what the Inventory says",
    "It is a node of another cluster, has another name or role, or is the same machine as another host. Mend its entry \
if the address is wrong. A node keeps its name and role for life: `node remove` it, and apply again.",
);

pub const HOST_UNFIT: Rule = refusal(
    "host-unfit",
    "A host lacks something that kubewright cannot give it",
    "That is systemd, a source for its kubelet or its container runtime, or a kubelet config that accepts its swap. \
The message says which.",
);

pub const DRAIN_BLOCKED: Rule = refusal(
    "drain-blocked",
    "A disruption budget would never let a node be drained",
    "The budget allows no disruption even with every Pod healthy, two budgets cover one Pod, or the evicted Pods would \
have no other node to go to. Change the budget or add replicas. `--ignore-preflight-errors drain-blocked` starts the \
drain regardless; it still honours the budget, and gives up after ten minutes.",
);

pub const DRAIN_LOSES_DATA: Rule = refusal(
    "drain-loses-data",
    "A drain would end a Pod that nothing makes again, or delete an emptyDir",
    "Move the Pod yourself, or accept the loss with `--ignore-preflight-errors drain-loses-data`; `all` does not. A Pod \
whose emptyDir may go can say so with the annotation `cluster-autoscaler.kubernetes.io/safe-to-evict: \"true\"`.",
);

pub const MANIFEST_OWNED: Rule = refusal(
    "manifest-owned",
    "An object of the Inventory's manifests has another owner",
    "Two owners overwrite each other. Take the object out of `manifests`, or have the other tool let go of it; for \
CoreDNS and kube-proxy that is `addon hand-over`. Where the manifest changes an object that was edited by hand, put the \
edit into the manifest, or pass `--drop-hand-edits`.",
);

pub const NODE_NEEDED: Rule = refusal(
    "node-needed",
    "The node cannot be removed",
    "It is the last control plane or the cluster's endpoint, or it was called dead and still answers. A node that comes \
back after its removal may run Pods that run elsewhere too, so switch it off for good first.",
);
