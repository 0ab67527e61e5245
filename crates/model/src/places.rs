//! Where kubewright keeps its own files on a node.

pub const JOURNAL: &str = "/var/lib/kubewright/journal";
/// The change in progress.
pub const PENDING: &str = "/var/lib/kubewright/journal/pending.json";
/// The last change that went through.
pub const LAST: &str = "/var/lib/kubewright/journal/last.json";
/// What the files of those two hold, by digest.
pub const CONTENTS: &str = "/var/lib/kubewright/journal/contents";
/// The journal of a `join` in progress. Among the kubelet's files, stock `kubeadm reset` clears it too, so it can
/// never take back a later join.
pub const JOINING: &str = "/var/lib/kubelet/kubewright-join-unfinished";
/// The last good content of each referenced file.
pub const COPIES: &str = "/var/lib/kubewright/inputs";
/// Each text that the cluster holds only as a digest.
pub const TEXTS: &str = "/var/lib/kubewright/texts";
pub const RENDERED: &str = "/var/lib/kubewright/rendered.json";
/// Snapshots of etcd.
pub const BACKUPS: &str = "/var/lib/kubewright/backups";
/// The digest of each file as an Inventory last gave it.
pub const SENT: &str = "/var/lib/kubewright/sent.json";
/// What somebody else had put where an Inventory's file went.
pub const REPLACED: &str = "/var/lib/kubewright/replaced";
/// Programs and images that have arrived, and are not yet in place.
pub const SUPPLIES: &str = "/var/lib/kubewright/supplies";
/// The cluster's nodes, as this control plane last saw them.
pub const KNOWN_NODES: &str = "/var/lib/kubewright/nodes.json";
/// The rollout whose change was last rolled back here.
pub const UNDONE: &str = "/var/lib/kubewright/journal/undone";
