//! What this node's files held before any hand edit, when kubewright last wrote them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jiff::Timestamp;
use kubewright_config::Taint;
use kubewright_host::disk;
use kubewright_render::{Renderer, paths};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{from_versioned, versioned};
use crate::journal::{Content, FileChange};
use crate::{Result, edits};

pub(super) const PATH: &str = "/var/lib/kubewright/rendered.json";
const FORMAT: u64 = 1;

/// The old rendering, from which the next change merges. It can hold secrets, so it stays on the node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rendered {
    /// Each manifest and the kubelet's config, by the component's name.
    pub files: BTreeMap<String, Value>,
    /// The node's `kubeletExtraArgs` have been seen, so any other flag of its kubelet was added by hand.
    pub knows_kubelet_flags: bool,
    /// Those that the node's document gave.
    pub taints: Vec<Taint>,
}

impl Rendered {
    /// That of a node which registered at this time. An older one is of the machine's former life.
    pub fn read(registered: Option<Timestamp>) -> Result<Self> {
        let Some(text) = disk::read_optional(PATH)? else { return Ok(Self::default()) };
        let written = std::fs::metadata(PATH).and_then(|file| file.modified()).ok();
        if written.zip(registered).is_some_and(|(written, registered)| written < SystemTime::from(registered)) {
            return Ok(Self::default());
        }
        Ok(from_versioned(PATH, &text, FORMAT)?)
    }

    /// The change that keeps it.
    pub fn change(&self) -> Result<FileChange> {
        FileChange::replacing(PATH, 0o600, versioned(self, FORMAT))
    }

    /// Keeps the rendering of each file that `init` or `join` has written. A phase that is run alone writes few.
    pub(super) fn keep_written(node: &Renderer<'_>) -> Result<()> {
        let mut kept = Self::read(None).unwrap_or_default();
        for component in edits::components(node) {
            let (rendering, path) = (edits::render(node, component)?, edits::path_of(component));
            let found = disk::read_optional(&path)?.map(|text| Content(text).yaml()).unwrap_or_default();
            if edits::settings_of(component, &found) == edits::settings_of(component, &rendering) {
                kept.files.insert(component.to_string(), rendering);
            }
        }
        let flags = node.kubelet_files()?.into_iter().find(|file| file.path == paths::KUBELET_FLAGS);
        if flags.map(|file| file.text.into_bytes()) == disk::read_optional(paths::KUBELET_FLAGS)? {
            (kept.knows_kubelet_flags, kept.taints) = (true, node.node.registration.taints.clone().unwrap_or_default());
        }
        Ok(disk::write(PATH, versioned(&kept, FORMAT), 0o600)?)
    }
}
