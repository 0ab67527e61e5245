//! Format 1 of the journal and of `join`'s marker. Its steps had their contents inline, and no undo of their own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::{
    Action, Change, Condition, Entry, FileChange, Hold, KeyChange, Membership, NewMember, NewNode, ObjectChange,
    PodChange,
};
use crate::files::Content;
use crate::format::{FormatError, from_versioned};

/// A journal has the first two fields, and a marker the others.
#[derive(Deserialize)]
struct OldEntry {
    begun: Option<usize>,
    change: Option<OldChange>,
    node: Option<NewNode>,
    member: Option<NewMember>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldChange {
    title: String,
    steps: Vec<OldStep>,
    keys: Option<KeyChange>,
    #[serde(default)]
    only_records: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum OldStep {
    BackUpEtcd(String),
    File(OldFile),
    Kubelet(Vec<OldFile>),
    Pods(Vec<OldPod>),
    Object(ObjectChange),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldFile {
    path: String,
    mode: u32,
    before: Option<Inline>,
    after: Option<Inline>,
    users: bool,
    holds_keys: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldPod {
    name: String,
    manifest: OldFile,
    one_way: bool,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Inline(Content);

impl TryFrom<String> for Inline {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(Content(STANDARD.decode(text)?)))
    }
}

pub(super) fn entry(path: &str, text: &[u8]) -> Result<Entry, FormatError> {
    let OldEntry { begun, change, node, member } = from_versioned(path, text, 1)?;
    let joined = node.map(Membership::Node).into_iter().chain(member.map(Membership::Etcd));
    let change = change.map_or_else(|| Change::new("join", joined.map(Action::Join), &[]), OldChange::migrated);
    Ok(Entry { begun: begun.unwrap_or(change.steps.len()), change })
}

impl OldChange {
    fn migrated(self) -> Change {
        let mut holds = Vec::new();
        let mut file = |old: OldFile, is_one_way: Option<String>| {
            let keys = self.keys.clone().filter(|_| old.holds_keys).map(Condition::DataNeedsKeys);
            let condition = keys.or(is_one_way.map(Condition::HasConvertedData));
            holds.extend(condition.map(|condition| Hold { path: old.path.clone(), condition }));
            let [before, after] = [old.before, old.after].map(|side| Some(side?.0));
            FileChange { users: old.users, ..FileChange::new(old.path, old.mode, before, after) }
        };
        let action = |step| match step {
            OldStep::BackUpEtcd(path) => Action::BackUpEtcd(path),
            OldStep::File(old) => Action::File(file(old, None)),
            OldStep::Kubelet(files) => Action::Kubelet(files.into_iter().map(|old| file(old, None)).collect()),
            OldStep::Pods(pods) => {
                let pod = |OldPod { name, manifest, one_way }| {
                    let manifest = OldFile { holds_keys: name == "kube-apiserver", ..manifest };
                    PodChange { manifest: file(manifest, one_way.then(|| name.clone())), name, limit: None }
                };
                Action::Pods(pods.into_iter().map(pod).collect())
            }
            OldStep::Object(object) => Action::Object(object),
        };
        let actions: Vec<_> = self.steps.into_iter().map(action).collect();
        Change { only_records: self.only_records, ..Change::new(self.title, actions, &holds) }
    }
}
