//! A change as data: its steps, each with what it replaces, so that it can be run either way.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Outcome;
use crate::encryption::Keys;
use crate::files::{Content, Files};
use crate::places;

/// Everything that one command does to a node and its cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// What the user asked for, such as `upgrade to v1.34.3`.
    pub title: String,
    pub steps: Vec<Step>,
    /// How the API server's encryption keys change. Once data needs the new ones, the API server cannot go back.
    pub keys: Option<KeyChange>,
    /// It only records the node as it is, so `rollback` goes on meaning the change before it.
    #[serde(default)]
    pub only_records: bool,
}

/// The API server's encryption keys before and after.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyChange {
    pub before: Keys,
    pub after: Keys,
}

/// One step. Running it twice does no harm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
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
}

/// A file before and after. `None` is a file that does not exist.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    pub path: String,
    pub mode: u32,
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// The user wrote `after` themselves, so it is set aside before undo replaces it.
    pub users: bool,
    /// It holds or describes the API server's encryption keys.
    pub holds_keys: bool,
}

/// A static Pod's restart. If its manifest stays the same, it restarts to read its files again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodChange {
    /// The component, such as `kube-apiserver`.
    pub name: String,
    pub manifest: FileChange,
    /// Once it has run it cannot go back, as etcd cannot after it has moved its data to a new minor release.
    pub one_way: bool,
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

impl Change {
    /// Every Pod that restarts.
    pub fn pods(&self) -> impl Iterator<Item = &PodChange> {
        self.steps.iter().flat_map(|step| if let Step::Pods(pods) = step { pods.as_slice() } else { &[] })
    }

    /// Every file that is written, manifests included.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = &FileChange> {
        self.steps.iter().flat_map(Step::files)
    }

    /// The steps that undo it. Files go back last first. Pods need their files and a kubelet, and objects need an
    /// API server; both keep their order, in which each finds what it depends on.
    pub fn undo_steps(&self) -> Vec<Step> {
        let mut steps: Vec<_> = self.steps.iter().filter_map(Step::reversed).zip(0isize..).collect();
        steps.sort_by_key(|(step, index)| match step {
            Step::BackUpEtcd(_) | Step::ReadBack(_) | Step::File(_) => (0, -index),
            Step::Kubelet(_) => (1, -index),
            Step::Pods(pods) if pods.iter().any(|pod| pod.name == super::API_SERVER) => (2, *index),
            Step::Pods(_) => (3, *index),
            Step::Object(_) => (4, *index),
        });
        steps.into_iter().map(|(step, _)| step).collect()
    }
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
        Self { path: path.into(), mode, before, after, users: false, holds_keys: false }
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

impl Step {
    /// Every file that it writes, manifests included.
    pub fn files(&self) -> Vec<&FileChange> {
        match self {
            Self::File(file) => vec![file],
            Self::Kubelet(files) => files.iter().collect(),
            Self::Pods(pods) => pods.iter().map(|pod| &pod.manifest).collect(),
            Self::BackUpEtcd(_) | Self::Object(_) | Self::ReadBack(_) => Vec::new(),
        }
    }

    /// [`Step::files`], to be changed.
    pub fn files_mut(&mut self) -> Vec<&mut FileChange> {
        match self {
            Self::File(file) => vec![file],
            Self::Kubelet(files) => files.iter_mut().collect(),
            Self::Pods(pods) => pods.iter_mut().map(|pod| &mut pod.manifest).collect(),
            Self::BackUpEtcd(_) | Self::Object(_) | Self::ReadBack(_) => Vec::new(),
        }
    }

    /// The step that undoes this one. A backup needs none.
    fn reversed(&self) -> Option<Self> {
        Some(match self {
            Self::BackUpEtcd(_) | Self::ReadBack(_) => return None,
            Self::File(file) => Self::File(file.reversed()),
            Self::Kubelet(files) => Self::Kubelet(files.iter().map(FileChange::reversed).collect()),
            Self::Pods(pods) => Self::Pods(pods.iter().map(PodChange::reversed).collect()),
            Self::Object(object) => Self::Object(ObjectChange::new(object.after.clone(), object.before.clone())),
        })
    }
}

impl fmt::Display for Step {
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
            Self::Pods(pods) => {
                write!(f, "restart {}", pods.iter().map(|pod| pod.name.as_str()).collect::<Vec<_>>().join(" and "))
            }
            Self::Object(object) => write!(f, "{object:?}"),
            Self::ReadBack(outcome) => outcome.fmt(f),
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
