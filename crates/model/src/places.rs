//! Where kubewright keeps its own files on a node.

pub const JOURNAL: &str = "/var/lib/kubewright/journal";
/// The change in progress.
pub const PENDING: &str = "/var/lib/kubewright/journal/pending.json";
/// The last change that went through.
pub const LAST: &str = "/var/lib/kubewright/journal/last.json";
/// The last good content of each referenced file.
pub const COPIES: &str = "/var/lib/kubewright/inputs";
/// Each text that the cluster holds only as a digest.
pub const TEXTS: &str = "/var/lib/kubewright/texts";
pub const RENDERED: &str = "/var/lib/kubewright/rendered.json";
/// Snapshots of etcd.
pub const BACKUPS: &str = "/var/lib/kubewright/backups";
