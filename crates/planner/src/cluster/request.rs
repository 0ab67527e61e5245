//! All that an operator can ask of a host. Each request is safe to repeat, and says what it answers with.

use std::collections::BTreeMap;

use kubewright_catalog::Version;
use kubewright_config::Secret;
use kubewright_model::files::Content;
use kubewright_model::settings::OwnSettings;
use kubewright_model::timers::Timers;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Marking;
use super::{Backups, Restoring, Rotating};
use crate::host::{HostSpec, SentFile};
use crate::procedure::{Stage, Task};

/// It may hold keys, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    /// Keeps other operators off this control plane for as long as the connection lasts.
    Lock,
    /// Keeps the running program under this name, and gives its path.
    Install(String),
    /// Gives its [`HostFacts`](super::HostFacts). With `waits`, only once what an earlier operator started has ended.
    Survey {
        waits: bool,
    },
    /// Gives its [`Health`](super::status::Health).
    Health,
    /// Gives its logs and configs as files, without their secrets.
    Logs,
    /// Keeps the bytes that follow the request, if they have this digest.
    Receive {
        version: Version,
        name: String,
        digest: String,
    },
    /// Checks that the host could become a node, and gives a line for each thing that it would get.
    Examine(Box<Arrival>),
    /// Gives it its files, kernel settings, a runtime and a kubelet.
    Prepare(Box<Arrival>),
    Init(Box<Arrival>),
    Join(Box<Arrival>, Invitation),
    /// Gives a [`Summary`](crate::procedure::Summary).
    Roll(Stage, Box<Task>),
    /// Loads the images that were received, and has the kubelet of the order at hand, if there is one.
    Fetch(Version, Option<KubeletOrder>),
    ReplaceKubelet(KubeletOrder),
    /// Gives a [`Report`](crate::drift::Report), in which files are held to these digests too.
    Drift(BTreeMap<String, String>),
    /// Gives its [`LastChange`](crate::procedure::LastChange), if it has one.
    LastChange,
    /// Gives what it would undo, as text.
    RollBack {
        force: bool,
        dry_run: bool,
    },
    /// Gives a [`NodeExport`](crate::export::NodeExport).
    Export {
        with_secrets: bool,
    },
    Reset,
    Admin(Admin),
    /// Has the control plane's timer do this.
    Timers {
        timers: Timers,
        dry_run: bool,
    },
    Backups(Backups),
    Restoring(Restoring),
    Rotating(Rotating),
}

/// What a control plane does for the whole cluster, with its administrator's rights.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Admin {
    /// Gives the [`ClusterFacts`](super::ClusterFacts).
    Cluster,
    /// Notes the nodes on its disk, for the day on which no API server answers.
    Remember,
    /// Gives etcd's [`Survey`](kubewright_model::etcd::Survey).
    Etcd,
    /// Gives an [`Invitation`].
    Invite {
        control_planes: bool,
    },
    /// Ends the invitation with the token of this id.
    Revoke {
        token_id: String,
        control_planes: bool,
    },
    /// Fails unless the node's kubelet answers, and runs with these settings.
    ReadKubelet {
        node: String,
        settings: Option<OwnSettings>,
    },
    /// Gives the [`Obstacles`](super::drain::Obstacles) to draining each of these in turn.
    ForeseeDrains(Vec<String>),
    /// Cordons them, evicts for some seconds, and gives a line for each thing that is still waited for.
    Drain(Vec<String>),
    /// Of these, those that kubewright cordoned.
    Uncordon(Vec<String>),
    /// Gives the names of those that lack only a Pod network.
    Await(Vec<Awaited>),
    Mark(Vec<Marking>),
    /// Gives an [`Outcome`](super::manifests::Outcome).
    Manifests {
        objects: Vec<Value>,
        dry_run: bool,
        drop_hand_edits: bool,
    },
    /// Gives the text of an administrator's.
    Kubeconfig,
    /// Gives a sign that the node is alive, if there is one. An open ssh port is none if another machine is known to
    /// be at its address.
    Listen {
        node: String,
        counts_ssh: bool,
    },
    /// Takes the node's member out of etcd, and the node out of the cluster.
    Forget(String),
}

/// What a machine needs to become a node.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Arrival {
    pub task: Task,
    pub spec: HostSpec,
    /// The cluster's.
    pub version: Version,
    pub kubelet: KubeletOrder,
    /// It starts the cluster.
    pub is_first: bool,
    /// The Inventory has several control planes.
    pub has_peers: bool,
    /// The paths of the files that another control plane will give it, if they are known yet.
    pub lent: Option<Vec<String>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KubeletOrder {
    pub version: Version,
    pub supplier: KubeletSupplier,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KubeletSupplier {
    /// It has been received.
    Operator,
    /// With no repository, those that the host has, or else the Kubernetes project's.
    Packages { repository: String, key: Option<Content> },
}

/// With which hosts join, for a short time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Invitation {
    pub server: String,
    pub authority: String,
    pub token: Secret,
    /// This and the files that flags name are for control planes alone.
    pub certificate_key: Secret,
    pub files: Vec<SentFile>,
}

/// A Node as it must come to be.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Awaited {
    pub node: String,
    pub kubelet: Option<Version>,
    /// Else it is enough that it lacks only a Pod network.
    pub must_be_ready: bool,
}

impl Request {
    /// Whether it waits for an earlier operator's request to end, and has the next one's wait for it.
    pub fn takes_turn(&self) -> bool {
        match self {
            Self::Prepare(_)
            | Self::Init(_)
            | Self::Join(..)
            | Self::Fetch(..)
            | Self::ReplaceKubelet(_)
            | Self::Reset => true,
            Self::Survey { waits } => *waits,
            Self::Roll(stage, _) => *stage != Stage::Check,
            Self::RollBack { dry_run, .. } | Self::Timers { dry_run, .. } => !dry_run,
            Self::Backups(request) => matches!(request, Backups::Create { .. } | Backups::Examine { .. }),
            Self::Restoring(request) => {
                matches!(request, Restoring::Advance { .. } | Restoring::Rejoin(_) | Restoring::Defragment)
            }
            Self::Rotating(request) => matches!(
                request,
                Rotating::Note(_) | Rotating::Turn { .. } | Rotating::StalePods(_) | Rotating::Rewrite(_)
            ),
            Self::Lock
            | Self::Install(_)
            | Self::Health
            | Self::Logs
            | Self::Receive { .. }
            | Self::Examine(_)
            | Self::Drift(_)
            | Self::LastChange
            | Self::Export { .. }
            | Self::Admin(_) => false,
        }
    }
}

impl Invitation {
    /// The same without what only control planes may have.
    #[must_use]
    pub fn for_workers(&self) -> Self {
        Self { certificate_key: Secret::default(), files: Vec::new(), ..self.clone() }
    }
}
