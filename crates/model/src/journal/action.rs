//! What one step does. An action holds what it replaces, so that it can be run either way.

use std::fmt;
use std::time::Duration;

use kubewright_catalog::Component;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Membership, Outcome, Stage};
use crate::files::{Content, Files};
use crate::places;

/// One action. Running it twice does no harm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Saves a snapshot of etcd at this path.
    BackUpEtcd(String),
    /// Replaces a file that takes effect without a restart, or through a later step's.
    File(FileChange),
    /// Replaces the kubelet's files and restarts it.
    Kubelet(Vec<FileChange>),
    /// Restarts static Pods together, with their new manifests, and waits for their health.
    Pods(Vec<PodChange>),
    /// Replaces an object in the cluster.
    Object(ObjectChange),
    /// Changes nothing, and fails unless what runs is as it should be.
    ReadBack(Outcome),
    /// The phases of `join` do this, once it is in the journal.
    Join(Membership),
    /// Takes back whatever part of such a join has been done.
    Leave(Membership),
}

/// A file before and after. `None` is a file that does not exist. The journal keeps the contents apart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    pub path: String,
    pub mode: u32,
    #[serde(skip)]
    pub before: Option<Content>,
    #[serde(skip)]
    pub after: Option<Content>,
    /// The user wrote `after` themselves, so it is set aside before undo replaces it.
    pub users: bool,
}

/// A static Pod's restart. If its manifest stays the same, it restarts to read its files again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodChange {
    /// The component, such as `kube-apiserver`.
    pub name: String,
    pub manifest: FileChange,
    /// How long it may take to be healthy, in place of what its startup probe allows. An undo is not held to it.
    #[serde(skip)]
    pub limit: Option<Duration>,
}

/// An object before and after, without the fields that the server owns.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectChange {
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// It is a workload whose new Pods must come up.
    pub awaits_pods: bool,
}

impl PodChange {
    /// The Pod of its `after` manifest, or null if there is none.
    pub fn wanted(&self) -> Value {
        self.manifest.after.as_ref().map(Content::yaml).unwrap_or_default()
    }

    /// The restart that undoes this one.
    pub fn reversed(&self) -> Self {
        Self { manifest: self.manifest.reversed(), limit: None, ..self.clone() }
    }
}

impl FileChange {
    /// A change to a file that kubewright owns.
    pub fn new(path: impl Into<String>, mode: u32, before: Option<Content>, after: Option<Content>) -> Self {
        Self { path: path.into(), mode, before, after, users: false }
    }

    /// From what the file holds now to `after`. It keeps the mode that the user gave it.
    pub fn replacing(
        disk: &dyn Files,
        path: &str,
        default_mode: u32,
        after: impl Into<Content>,
    ) -> crate::Result<Self> {
        Ok(Self::new(path, disk.mode(path)?.unwrap_or(default_mode), disk.content(path)?, Some(after.into())))
    }

    fn reversed(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone(), ..self.clone() }
    }
}

impl ObjectChange {
    /// A change after which no Pods are waited for.
    pub fn new(before: Option<Value>, after: Option<Value>) -> Self {
        Self { before, after, awaits_pods: false }
    }

    /// Whether a workload's running Pods give way to new ones.
    pub fn replaces_pods(&self) -> bool {
        self.before.as_ref().is_some_and(|before| before["spec"]["template"] != self.object()["spec"]["template"])
    }

    /// The JSON merge patch from `before` to `after`. Unlike a replacement it keeps what others have added since.
    pub fn patch(&self) -> Value {
        merge_patch(self.before.as_ref().unwrap_or(&Value::Null), self.after.as_ref().unwrap_or(&Value::Null))
    }

    /// The object, from whichever side has it.
    pub fn object(&self) -> &Value {
        self.after.as_ref().or(self.before.as_ref()).unwrap_or(&Value::Null)
    }
}

fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else { return after.clone() };
    // A map that goes away is emptied of our keys only.
    let removed = old.iter().filter(|(key, _)| !new.contains_key(*key)).map(|(key, value)| match value {
        Value::Object(_) if matches!(key.as_str(), "data" | "labels" | "annotations") => {
            (key.clone(), merge_patch(value, &Value::Object(Default::default())))
        }
        _ => (key.clone(), Value::Null),
    });
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    removed.chain(changed.map(|(key, value)| (key.clone(), merge_patch(&before[key], value)))).collect()
}

impl Action {
    /// The files that it writes as they are. A manifest is not among them, since its Pod must stop first.
    pub fn plain_files(&self) -> &[FileChange] {
        match self {
            Self::File(file) => std::slice::from_ref(file),
            Self::Kubelet(files) => files,
            Self::BackUpEtcd(_)
            | Self::Pods(_)
            | Self::Object(_)
            | Self::ReadBack(_)
            | Self::Join(_)
            | Self::Leave(_) => &[],
        }
    }

    /// The static Pods that it restarts.
    pub fn pods(&self) -> &[PodChange] {
        if let Self::Pods(pods) = self { pods } else { &[] }
    }

    pub fn object(&self) -> Option<&ObjectChange> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// Every file that it writes, manifests included.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = &FileChange> {
        self.plain_files().iter().chain(self.pods().iter().map(|pod| &pod.manifest))
    }

    /// [`Action::files`], to be changed.
    pub fn files_mut(&mut self) -> Vec<&mut FileChange> {
        match self {
            Self::File(file) => vec![file],
            Self::Kubelet(files) => files.iter_mut().collect(),
            Self::Pods(pods) => pods.iter_mut().map(|pod| &mut pod.manifest).collect(),
            Self::BackUpEtcd(_) | Self::Object(_) | Self::ReadBack(_) | Self::Join(_) | Self::Leave(_) => Vec::new(),
        }
    }

    /// The components of the node that it stops and starts. A control plane waits for etcd's quorum before any does.
    pub fn restarts(&self) -> Vec<&str> {
        match self {
            Self::Pods(pods) => pods.iter().map(|pod| pod.name.as_str()).collect(),
            Self::Kubelet(_) | Self::Join(_) | Self::Leave(_) => vec![Component::Kubelet.name()],
            Self::BackUpEtcd(_) | Self::File(_) | Self::Object(_) | Self::ReadBack(_) => Vec::new(),
        }
    }

    /// Its name in the journal and in a plan's JSON.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::BackUpEtcd(_) => "backUpEtcd",
            Self::File(_) => "file",
            Self::Kubelet(_) => "kubelet",
            Self::Pods(_) => "pods",
            Self::Object(_) => "object",
            Self::ReadBack(_) => "readBack",
            Self::Join(_) => "join",
            Self::Leave(_) => "leave",
        }
    }

    /// The action that takes this one back, and when. A backup or a look needs none.
    pub(super) fn reversed(&self) -> Option<(Stage, Self)> {
        Some(match self {
            Self::BackUpEtcd(_) | Self::ReadBack(_) | Self::Leave(_) => return None,
            Self::File(file) => (Stage::Files, Self::File(file.reversed())),
            Self::Kubelet(files) => (Stage::Kubelet, Self::Kubelet(files.iter().map(FileChange::reversed).collect())),
            Self::Pods(pods) => {
                let serves_api = pods.iter().any(|pod| pod.name == Component::ApiServer.name());
                let stage = if serves_api { Stage::ApiServer } else { Stage::Pods };
                (stage, Self::Pods(pods.iter().map(PodChange::reversed).collect()))
            }
            Self::Object(it) => (Stage::Objects, Self::Object(ObjectChange::new(it.after.clone(), it.before.clone()))),
            Self::Join(member @ Membership::Etcd(_)) => (Stage::EtcdMember, Self::Leave(member.clone())),
            Self::Join(node @ Membership::Node(_)) => (Stage::Node, Self::Leave(node.clone())),
        })
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BackUpEtcd(path) => write!(f, "back up etcd to {path}"),
            Self::File(file) if file.after.is_none() => write!(f, "remove {}", file.path),
            Self::File(file) if file.users => write!(f, "switch the content of {}", file.path),
            Self::File(file) if file.path.starts_with(places::COPIES) => {
                write!(f, "keep a copy of {}", file.path.trim_start_matches(places::COPIES))
            }
            Self::File(file) => write!(f, "write {}", file.path),
            Self::Kubelet(files) => {
                files.iter().try_for_each(|file| write!(f, "write {}, ", file.path))?;
                f.write_str("restart the kubelet")
            }
            Self::Pods(_) => write!(f, "restart {}", self.restarts().join(" and ")),
            Self::Object(object) => write!(f, "{object:?}"),
            Self::ReadBack(outcome) => outcome.fmt(f),
            Self::Join(membership) => write!(f, "add {membership}"),
            Self::Leave(membership) => write!(f, "take out {membership}"),
        }
    }
}

impl fmt::Debug for ObjectChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "update",
        };
        let text = |pointer| self.object().pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        write!(f, "{verb} {} {}", text("/kind"), text("/metadata/name"))
    }
}
