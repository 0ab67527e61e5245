//! What this node's files held before any hand edit, when kubewright last wrote them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jiff::Timestamp;
use kubewright_config::Taint;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files::Files;
use crate::format::{from_versioned, versioned};
use crate::journal::FileChange;
use crate::{Result, places};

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
    pub fn read(disk: &dyn Files, registered: Option<Timestamp>) -> Result<Self> {
        let Some(text) = disk.content(places::RENDERED)? else { return Ok(Self::default()) };
        let written = disk.status(places::RENDERED)?.map(|file| file.modified);
        if written.zip(registered).is_some_and(|(written, registered)| written < SystemTime::from(registered)) {
            return Ok(Self::default());
        }
        Ok(from_versioned(places::RENDERED, &text.0, FORMAT)?)
    }

    /// The change that keeps it.
    pub fn change(&self, disk: &dyn Files) -> Result<FileChange> {
        FileChange::replacing(disk, places::RENDERED, 0o600, self.text())
    }

    /// As its file holds it.
    pub fn text(&self) -> String {
        versioned(self, FORMAT)
    }
}
