//! The journal, and the executor that runs a [`Change`] through it.
//!
//! A change is written to `pending.json` whole, with everything that it replaces, and the count of steps begun is
//! synced before each one. Renaming that file to `last.json` commits it. So whatever stops a command, the next one
//! finds either no pending change or all that it needs to undo one, and `rollback` only has to rename it back.

mod change;
mod executor;
mod machine;
mod outcome;
#[cfg(test)]
mod samples;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use change::{Change, Content, FileChange, KeyChange, ObjectChange, PodChange, Step};
pub use executor::{Executor, Failed, Recovered, Undone};
pub use machine::{Event, Machine};
pub use outcome::{Clients, Outcome};

use crate::state::{FormatError, from_versioned};

pub(crate) const FOLDER: &str = "/var/lib/kubewright/journal";
pub(crate) const PENDING: &str = "/var/lib/kubewright/journal/pending.json";
const LAST: &str = "/var/lib/kubewright/journal/last.json";
/// Format 2 adds the step that reads back.
const FORMAT: u64 = 2;
const API_SERVER: &str = kubewright_catalog::Component::ApiServer.name();

#[derive(Serialize, Deserialize)]
struct Entry {
    format: u64,
    /// How many steps may have had an effect.
    begun: usize,
    change: Change,
}

impl Entry {
    fn parse(path: &str, content: &Content) -> Result<Self, FormatError> {
        from_versioned(path, &content.0, FORMAT)
    }

    fn begun_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.change.steps.get(..self.begun).unwrap_or(&self.change.steps).iter()
    }
}
