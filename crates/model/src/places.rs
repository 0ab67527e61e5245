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
/// The node's own backups.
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
/// What an undo or a restore has replaced, under the time at which it did.
pub const SET_ASIDE: &str = "/var/lib/kubewright/set-aside";
/// Backups on their way to or from an operator.
pub const TRANSIT: &str = "/var/lib/kubewright/transit";
/// How far the last restore or recovery has come here.
pub const RESTORE: &str = "/var/lib/kubewright/restore.json";
/// The files that it is to put in place.
pub const RESTORING: &str = "/var/lib/kubewright/restoring";
/// The manifests of a control plane that it has stopped.
pub const HELD: &str = "/var/lib/kubewright/held";
/// What the timer is to do, and how that went.
pub const TIMERS: &str = "/var/lib/kubewright/timers.json";
/// The last rotation. Until that ends, it holds the old and the new keys.
pub const ROTATION: &str = "/var/lib/kubewright/rotation.json";
/// The last stage for which this host has renewed its certificates, or its Pods' volumes.
pub const ROTATED: &str = "/var/lib/kubewright/rotated";
/// The digests of what rotations have dropped.
pub const RETIRED: &str = "/var/lib/kubewright/retired.json";
