//! Where a cluster's documents came from, and what that source knows beyond them.

use kubewright_config::Kind;
use kubewright_finding::Span;
use kubewright_yaml::{Entry, Node};

/// A command that reads a config.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Command {
    Init,
    Join,
    Upgrade,
}

impl Command {
    /// Every command.
    pub const ALL: [Self; 3] = [Self::Init, Self::Join, Self::Upgrade];

    /// The subcommand's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Init => "init",
            Self::Join => "join",
            Self::Upgrade => "upgrade",
        }
    }

    /// Whether stock kubeadm takes a document of this kind from the file that this command is given.
    pub fn reads(self, kind: Kind) -> bool {
        match self {
            Self::Init => matches!(kind, Kind::Init | Kind::Cluster | Kind::Kubelet | Kind::KubeProxy),
            Self::Join => kind == Kind::Join,
            Self::Upgrade => kind == Kind::Upgrade,
        }
    }
}

/// What holds a cluster's documents.
#[derive(Debug, Clone, Default)]
pub enum Origin {
    /// A file for kubeadm's `--config`, or one with foreign documents alone.
    #[default]
    File,
    /// ConfigMaps dumped from a running cluster.
    ConfigMap,
    /// A Cluster API object.
    ClusterApi(Box<ClusterApi>),
    /// kind's patches, over a config that kind writes and that is not seen.
    KindPatches,
}

/// A KubeadmControlPlane, a KubeadmConfig, or the template of one.
#[derive(Debug, Clone)]
pub struct ClusterApi {
    pub role: MachineRole,
    /// The whole object.
    pub object: Node,
    /// The part that holds `clusterConfiguration`, `initConfiguration`, `joinConfiguration` and `files`.
    pub spec: Node,
    /// The annotations that the control plane object will have, those from a ClusterClass or topology included.
    pub annotations: Vec<Entry>,
    /// Its labels, likewise.
    pub labels: Vec<Entry>,
    /// False for a template whose Cluster is not in the file, so that more annotations may come.
    pub metadata_complete: bool,
    /// How many machines the control plane has, if that is written.
    pub replicas: Option<i64>,
    /// It is written in v1beta2, not v1beta1.
    pub is_v1beta2: bool,
    /// The `Cluster` that it belongs to, if the file holds it.
    pub cluster: Option<Node>,
}

/// The machines that a Cluster API object configures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MachineRole {
    ControlPlane,
    Worker,
    /// A bare KubeadmConfig, whose Machine decides.
    Either,
}

impl ClusterApi {
    /// The place that stands for the whole object: its kind.
    pub fn span(&self) -> Span {
        self.object.get("kind").unwrap_or(&self.object).span.clone()
    }

    /// Whether it is the template of an object, and not the object itself.
    pub fn is_template(&self) -> bool {
        self.object.get("kind").and_then(Node::as_str).is_some_and(|kind| kind.ends_with("Template"))
    }

    /// The entries of `files`.
    pub fn files(&self) -> &[Node] {
        self.spec.get("files").map(Node::items).unwrap_or_default()
    }
}
