//! A [`Change`] as data, and the journal that holds one.
//!
//! A change is written to `pending.json` whole, with everything that it replaces, and the count of steps begun is
//! synced before each one. Renaming that file to `last.json` commits it. So whatever stops a command, the next one
//! finds either no pending change or all that it needs to undo one, and `rollback` only has to rename it back.

mod change;
mod outcome;
#[cfg(test)]
mod samples;

use serde::{Deserialize, Serialize};

pub use change::{Change, FileChange, KeyChange, ObjectChange, PodChange, Step};
pub use outcome::{Clients, Outcome};

use crate::files::{Content, Files};
use crate::format::{FormatError, from_versioned};
use crate::places;

/// Format 2 adds the step that reads back.
pub const FORMAT: u64 = 2;
pub const API_SERVER: &str = kubewright_catalog::Component::ApiServer.name();

/// What a file of the journal holds.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub format: u64,
    /// How many steps may have had an effect.
    pub begun: usize,
    pub change: Change,
}

impl Entry {
    pub fn parse(path: &str, content: &Content) -> Result<Self, FormatError> {
        from_versioned(path, &content.0, FORMAT)
    }

    pub fn begun_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.change.steps.get(..self.begun).unwrap_or(&self.change.steps).iter()
    }
}

/// A sentence about the change that is under way on this node, or that was cut short.
pub fn unfinished(disk: &dyn Files) -> crate::Result<Option<String>> {
    let Some(content) = disk.content(places::PENDING)? else { return Ok(None) };
    let title = Entry::parse(places::PENDING, &content)?.change.title;
    Ok(Some(format!(
        "`{title}` has not finished on this node; unless it is still running, the next apply or rollback first undoes it"
    )))
}
