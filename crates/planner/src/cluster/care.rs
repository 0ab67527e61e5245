//! What an operator asks of a host to back it up, restore it or rotate its keys. These may hold keys too.

use std::collections::BTreeMap;

use kubewright_model::backup::{Order, Record};
use kubewright_model::etcd::Member;
use kubewright_model::files::Content;
use kubewright_model::restore::{Intent, Step};
use kubewright_model::rotation::{Rotation, Subject};
use serde::{Deserialize, Serialize};

use crate::host::SentFile;
use crate::rotation::Wish;
use crate::rotation::dependents::{Restart, StalePod};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Backups {
    /// Gives its [`Record`]. An outgoing one waits to be read, and any other stays in the node's folder.
    Create {
        order: Order,
        is_outgoing: bool,
    },
    /// Gives the [`Record`] of each in the node's folder.
    List,
    /// Has one of those ready to be read.
    Export(String),
    /// Gives the part that starts at this byte.
    Read(u64),
    Receive {
        offset: u64,
        part: Content,
    },
    /// Gives the header and the proof of the one that was received.
    Examine {
        proves: bool,
    },
    Note(Box<Record>),
    /// Removes what was received, or is ready to be read.
    Clear,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Restoring {
    /// Gives its [`Standing`](crate::restore::Standing).
    Look {
        address: String,
    },
    /// Gives the names of those whose peer URL takes a connection.
    Listen(BTreeMap<String, String>),
    /// Gives the number of objects made and changed after this revision, by resource.
    ChangesSince(i64),
    /// Gives its [`Progress`](kubewright_model::restore::Progress).
    Advance {
        intent: Box<Intent>,
        step: Step,
        seed: Option<String>,
    },
    RestartKubelet,
    /// Gives whether its etcd is none of these.
    IsStray(Vec<Member>),
    Rejoin(Vec<Member>),
    Defragment,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Rotating {
    /// Gives the last [`Rotation`] that it has noted.
    Read,
    /// Gives a [`Subject`] with new keys, and keeps nothing.
    Begin(Wish),
    Note(Rotation),
    /// Gives the certificates of its kubelet that the stage replaces.
    Show(Rotation),
    /// Gives a new key and certificate for each that the node has shown.
    Sign {
        rotation: Rotation,
        node: String,
        shown: Vec<SentFile>,
    },
    /// Brings its files to the stage, and gives whether any changed.
    Turn {
        rotation: Rotation,
        signed: Vec<SentFile>,
        manner: Manner,
    },
    /// Fails unless etcd can spare its member.
    RequireSpare,
    /// Fails unless its components are healthy, and its kubeconfigs work.
    Confirm,
    AwaitMirrors,
    /// Fails unless the cluster answers there. Unless `is_named`, its certificate may lack that name.
    Reach {
        url: String,
        is_named: bool,
    },
    /// Gives each [`StalePod`] of its own.
    StalePods(Rotation),
    RestartInPlace {
        uid: String,
        grace: u64,
    },
    /// Brings the cluster's objects to the stage.
    Publish(Rotation),
    /// Rewrites all that this encryption config covers.
    Rewrite(Content),
    /// Gives a line for each object that needs the old.
    Dependents(Subject),
    /// Gives a [`Round`](crate::rotation::dependents::Round).
    BeginRestarts(Vec<StalePod>),
    AwaitRestarts(Vec<Restart>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Manner {
    Rehearse,
    Change,
    /// The cluster is down, so nothing is awaited or undone.
    Revive,
}
