//! A [`Change`] as data, and the journal that holds one.
//!
//! All that a change replaces is on the disk before its first step, and the count of steps begun is synced to
//! `pending.json` before each one. Renaming that file to `last.json` commits it. So whatever stops a command, the next
//! one finds either no pending change or all that it needs to undo one, and `rollback` only has to rename it back.

mod action;
mod change;
mod entry;
mod format_1;
mod membership;
mod outcome;
#[cfg(test)]
mod samples;
mod step;

pub use action::{Action, FileChange, ObjectChange, PodChange};
pub use change::Change;
pub use entry::Entry;
pub use membership::{Membership, NewMember, NewNode};
pub use outcome::{Clients, Outcome};
pub use step::{Condition, Hold, KeyChange, Stage, Step, Undo};

use crate::files::Files;
use crate::places;

/// A sentence about the change that is under way on this node, or that was cut short.
pub fn unfinished(disk: &dyn Files) -> crate::Result<Option<String>> {
    Ok(Entry::load(places::PENDING, |path| disk.content(path))?.map(|entry| {
        let title = entry.change.title;
        format!(
            "`{title}` has not finished on this node; unless it is still running, the next apply or rollback first undoes it"
        )
    }))
}
