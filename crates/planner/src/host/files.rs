//! From the files that a host is to have, to the changes that give it them.

use std::collections::BTreeMap;

use kubewright_catalog::Component;
use kubewright_model::Result;
use kubewright_model::encryption::{self, Keys};
use kubewright_model::files::{Content, Files};
use kubewright_model::format::{from_versioned, versioned};
use kubewright_model::incoming::Incoming;
use kubewright_model::journal::FileChange;
use kubewright_model::observed::Observed;
use kubewright_model::places::{REPLACED, SENT};
use kubewright_model::retired::Retired;
use kubewright_model::state::inputs;
use kubewright_pki::digest;
use kubewright_render::{ETCD_MOUNTS_PATCH, paths, resolve};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::HostSpec;

const PRIVATE: u32 = 0o600;
const FORMAT: u64 = 1;

/// A file on its way to a host, or from one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SentFile {
    pub path: String,
    pub content: Content,
    /// With none, a new file is private and an existing one keeps its mode.
    pub mode: Option<u32>,
}

/// The digests of what was sent, by path. They tell a file that may be replaced or removed from somebody's own.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Sent {
    files: BTreeMap<String, String>,
    patches: BTreeMap<String, String>,
}

impl SentFile {
    pub fn new(path: impl Into<String>, content: impl Into<Content>) -> Self {
        Self { path: path.into(), content: content.into(), mode: None }
    }

    pub fn is_kubelet_patch(&self) -> bool {
        is_kubelet_patch(&self.path)
    }
}

impl HostSpec {
    /// Where a node of a cluster keeps its patches. One that has a folder goes on using it.
    pub fn patches_folder(&self, seen: &Observed) -> String {
        let own = Some(seen.record(&seen.node.name).patches_folder).filter(|_| self.settings.patches.is_none());
        own.filter(|own| !own.is_empty() && seen.disk().exists(own)).unwrap_or_else(|| self.default_patches_folder())
    }

    pub fn default_patches_folder(&self) -> String {
        self.settings.patches.as_ref().map_or(paths::PATCHES_DIR, |own| &own.directory).to_owned()
    }

    /// What must change on a disk whose patches are in `folder`. With `drops_others`, no other patch stays there.
    pub fn incoming(&self, disk: &dyn Files, folder: &str, drops_others: bool) -> Result<Incoming> {
        let stored = disk.content(SENT)?.map(|text| from_versioned::<Sent>(SENT, &text.0, FORMAT)).transpose()?;
        let (before, folder) = (stored.unwrap_or_default(), resolve(disk, folder).0);
        let (mut delivery, mut after) = (Delivery { disk, incoming: Incoming::default() }, Sent::default());
        let retired = Retired::read(disk)?;
        for file in &self.files {
            let change = delivery.change(&file.path, Some(file))?;
            after.files.insert(change.path.clone(), digest(&file.content.0));
            if retired.has_file(&file.content.0) && change.before.is_some() {
                let note = format!(
                    "the Inventory's {} has a key that was rotated away, so the node keeps its own; take it out of `files`",
                    file.path
                );
                delivery.incoming.notes.push(note);
                continue;
            }
            if change.before != change.after || disk.mode(&change.path)? != Some(change.mode) {
                delivery.replace(change, &before.files)?;
            }
        }
        for patch in &self.patches {
            let change = delivery.change(&paths::join(&folder, &patch.path), Some(patch))?;
            let present = change.before.as_ref().filter(|present| says_the_same(present, &patch.content));
            after.patches.insert(change.path.clone(), digest(&present.unwrap_or(&patch.content).0));
            match (&change.before, present) {
                (None, _) => delivery.incoming.records.push(change),
                (_, None) => delivery.replace(change, &before.patches)?,
                _ => {}
            }
        }
        let mut others = if self.patches.is_empty() { Vec::new() } else { patches_in(disk, &folder)? };
        others.retain(|path| {
            !before.patches.contains_key(path) && (self.host.is_control_plane() || is_kubelet_patch(path))
        });
        let unwanted = before.patches.keys().chain(&others).filter(|path| !after.patches.contains_key(*path));
        for path in unwanted.filter(|path| disk.exists(path)) {
            if drops_others || before.patches.contains_key(path) {
                delivery.replace(delivery.change(path, None)?, &before.patches)?;
            } else {
                let note = format!("the patch {path} is not the Inventory's, and stays (--drop-hand-edits removes it)");
                delivery.incoming.notes.push(note);
            }
        }
        if after != before {
            delivery.incoming.records.push(FileChange::replacing(disk, SENT, PRIVATE, versioned(&after, FORMAT))?);
        }
        Ok(delivery.incoming)
    }

    /// The same, with an encryption config that reads the new keys and goes on writing with the old. `None` if no
    /// such stage would help.
    pub fn with_keys_for_reading(&self, seen: &Observed) -> Option<Self> {
        let live = seen.local.file(Component::ApiServer);
        let live = inputs::of_pod(seen.disk(), &seen.expected().ok()?, Component::ApiServer, live);
        let old = match inputs::encryption_config(&live) {
            Some(input) if seen.has_changed(input) => seen.last_good(&input.path)?,
            Some(input) => input.content.clone()?,
            None => Content(Vec::new()),
        };
        let mut staged = self.clone();
        let is_config = |file: &&mut SentFile| file.content.yaml()["kind"] == "EncryptionConfiguration";
        let file = staged.files.iter_mut().find(is_config)?;
        if !Keys::parse(&old.0).unreadable_by(&Keys::parse(&file.content.0)).is_empty() {
            return None;
        }
        file.content =
            kubewright_yaml::to_yaml(&encryption::reading_both(&old.yaml(), &file.content.yaml())).ok()?.into();
        Some(staged)
    }
}

struct Delivery<'a> {
    disk: &'a dyn Files,
    incoming: Incoming,
}

impl Delivery<'_> {
    fn change(&self, path: &str, file: Option<&SentFile>) -> Result<FileChange> {
        let real = resolve(self.disk, path).0;
        let mode = file.and_then(|file| file.mode).or(self.disk.mode(&real)?).unwrap_or(PRIVATE);
        Ok(FileChange::new(&real, mode, self.disk.content(&real)?, file.map(|file| file.content.clone())))
    }

    /// The journal keeps what a change replaces only until the next, so somebody's own content gets a lasting copy.
    fn replace(&mut self, change: FileChange, sent: &BTreeMap<String, String>) -> Result<()> {
        if let Some(own) = change.before.as_ref().filter(|_| change.before != change.after) {
            let own_digest = digest(&own.0);
            if sent.get(&change.path) != Some(&own_digest) {
                let short: String = own_digest.trim_start_matches("sha256:").chars().take(12).collect();
                let copy = format!("{}.{short}", paths::join(REPLACED, &change.path));
                self.incoming.notes.push(format!("what {} holds now is kept as {copy}", change.path));
                self.incoming.records.push(FileChange::replacing(self.disk, &copy, PRIVATE, own.clone())?);
            }
        }
        self.incoming.files.push(change);
        Ok(())
    }
}

fn is_kubelet_patch(path: &str) -> bool {
    paths::file_name(path).starts_with("kubeletconfiguration")
}

/// A comment is no edit of a patch, and an export leaves out those that hold a secret.
fn says_the_same(one: &Content, other: &Content) -> bool {
    one == other || documents(one).is_some_and(|own| Some(own) == documents(other))
}

/// `None` if the text is not YAML.
pub(crate) fn documents(content: &Content) -> Option<Vec<Value>> {
    let parsed = kubewright_yaml::parse(&kubewright_finding::Source::decode("", content.0.clone()));
    parsed.errors.is_empty().then(|| parsed.documents.iter().map(|document| document.root.to_json()).collect())
}

fn patches_in(disk: &dyn Files, folder: &str) -> Result<Vec<String>> {
    let mut found = disk.children(folder)?;
    found.retain(|path| [".yaml", ".json"].iter().any(|end| path.ends_with(end)));
    found.retain(|path| paths::file_name(path) != ETCD_MOUNTS_PATCH);
    Ok(found.iter().map(|path| resolve(disk, path).0).collect())
}
