//! Which changes on several nodes are one, so that `rollback` undoes those and no older.

use jiff::Timestamp;
use kubewright_model::files::Files;
use kubewright_model::journal::Entry;
use kubewright_model::places::{LAST, PENDING, UNDONE};
use kubewright_model::{Context, Result};
use serde::{Deserialize, Serialize};

/// The newest thing that happened to a node's journal.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastChange {
    pub at: Timestamp,
    pub rollout: Option<String>,
    pub is_undone: bool,
    pub is_unfinished: bool,
}

impl LastChange {
    pub fn of(disk: &dyn Files) -> Result<Option<Self>> {
        let written = |path| Some((path == PENDING, disk.change_time(path)?, path));
        let Some((is_unfinished, at, path)) = [PENDING, LAST, UNDONE].into_iter().filter_map(written).max() else {
            return Ok(None);
        };
        let rollout = match path {
            UNDONE => disk.content(path)?.and_then(|id| String::from_utf8(id.0).ok()).filter(|id| !id.is_empty()),
            _ => Entry::load(path, |path| disk.content(path))?.and_then(|entry| entry.change.rollout),
        };
        let at = at.try_into().context("cannot tell the time of the last change")?;
        Ok(Some(Self { at, rollout, is_undone: path == UNDONE, is_unfinished }))
    }

    fn is_done_as(&self, id: &str) -> bool {
        !self.is_undone && !self.is_unfinished && self.rollout.as_deref() == Some(id)
    }
}

/// The id for a run of the task with this digest. One that resumes the cluster's newest change has that one's id, and
/// any other has a new one. Each node comes with whether it is about to change.
pub fn run_id(digest: &str, nodes: &[(&LastChange, bool)]) -> String {
    let Some((newest, _)) = nodes.iter().max_by_key(|(change, _)| change.at) else { return digest.to_owned() };
    let is_resumed = |id: &&String| {
        id.starts_with(digest) && nodes.iter().all(|(change, changes)| !changes || !change.is_done_as(id))
    };
    newest.rollout.as_ref().filter(is_resumed).cloned().unwrap_or_else(|| format!("{digest} after {}", newest.at))
}

/// The nodes that still have the newest change, the one that took it last first. One that is undone already tells
/// which change was the newest, so that a second run does not go on to an older one.
pub fn reached(mut changes: Vec<(usize, &LastChange)>) -> Vec<usize> {
    changes.sort_by_key(|(_, change)| std::cmp::Reverse(change.at));
    let Some(&(first, newest)) = changes.first() else { return Vec::new() };
    let is_part = |place: usize, it: &LastChange| {
        place == first || it.is_unfinished || it.rollout.is_some() && it.rollout == newest.rollout
    };
    changes.into_iter().filter(|(place, it)| !it.is_undone && is_part(*place, it)).map(|(place, _)| place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(second: i64, rollout: &str, is_undone: bool) -> LastChange {
        let rollout = Some(rollout.to_owned()).filter(|it| !it.is_empty());
        LastChange { at: Timestamp::from_second(second).unwrap(), rollout, is_undone, is_unfinished: false }
    }

    #[test]
    fn only_the_newest_change_goes_back_and_only_once() {
        let hosts = |changes: &[LastChange]| reached(changes.iter().enumerate().collect());
        assert_eq!(hosts(&[change(2, "new", false), change(3, "new", false), change(1, "old", false)]), [1, 0]);
        assert_eq!(hosts(&[change(2, "new", false), change(4, "new", true), change(1, "old", false)]), [0]);
        assert_eq!(hosts(&[change(5, "new", true), change(4, "new", true), change(1, "old", false)]), [0; 0]);
        assert_eq!(hosts(&[change(1, "", false), change(2, "", false)]), [1]);
    }

    #[test]
    fn a_file_that_is_applied_again_is_another_change_unless_it_resumes() {
        let (first, between, later) = (change(1, "a", false), change(2, "b", false), change(3, "a", false));
        assert_eq!(run_id("a", &[(&later, false), (&between, true)]), "a");
        assert_ne!(run_id("a", &[(&first, false), (&between, true)]), "a");
        assert_ne!(run_id("a", &[(&first, true), (&later, false)]), "a");
    }
}
