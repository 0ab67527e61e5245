//! What `drift` found, as its user reads it.

use std::fmt;

use kubewright_model::settings::UNSET;
use serde::{Deserialize, Serialize};

use crate::storage;

const MOST_NAMED: usize = 10;

/// All that was found. Every value is masked.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub drift: Vec<Drift>,
    /// They are on purpose, so they are no drift.
    pub overrides: Vec<Override>,
    /// Storage that the cluster cannot serve.
    pub storage: Vec<storage::Problem>,
    pub notes: Vec<String>,
    /// The nodes whose disks were not looked at.
    pub unseen: Vec<String>,
}

/// One value that is not what it should be. `None` is a value that is not set.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drift {
    pub node: String,
    /// A file of the node, or a running Pod.
    #[serde(rename = "where")]
    pub place: String,
    pub setting: String,
    pub expected: Option<String>,
    pub actual: Option<String>,
}

/// A node's own setting, kubelet flag or patch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Override {
    pub node: String,
    pub setting: String,
    pub cluster: Option<String>,
    pub own: Option<String>,
}

impl Report {
    /// Takes in what another report says of its own node. That node alone knows its patches.
    pub fn absorb(&mut self, node: &str, other: Self) {
        let is_its_own = |drift: &Drift| drift.node == node || !drift.place.starts_with("the running ");
        // What two control planes say of each other's file is one difference.
        let is_told =
            |it: &Drift| it.node != node && self.drift.iter().any(|own| own.node == node && own.place == it.place);
        let new: Vec<_> = other.drift.into_iter().filter(|drift| is_its_own(drift) && !is_told(drift)).collect();
        self.drift.extend(new);
        self.overrides.extend(other.overrides.into_iter().filter(|own| own.node == node));
        let notes = other.notes.into_iter().filter(|note| !note.starts_with("patches of "));
        self.notes.extend(notes.map(|note| format!("{node}: {note}")));
        if self.storage.is_empty() {
            self.storage = other.storage;
        }
    }

    /// Adds one difference that is not about a setting.
    pub fn note_difference(&mut self, node: &str, place: &str, [what, expected, actual]: [&str; 3]) {
        let [node, place, setting, expected, actual] = [node, place, what, expected, actual].map(str::to_owned);
        self.drift.push(Drift { node, place, setting, expected: Some(expected), actual: Some(actual) });
    }

    /// Whether there is nothing to mend.
    pub fn is_clean(&self) -> bool {
        self.drift.is_empty() && self.storage.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |value: &Option<String>| value.clone().unwrap_or_else(|| UNSET.to_owned());
        for place in self.drift.chunk_by(|one, next| (&one.node, &one.place) == (&next.node, &next.place)) {
            place.iter().take(1).try_for_each(|first| writeln!(f, "{}: {}", first.node, first.place))?;
            for drift in place {
                writeln!(
                    f,
                    "  {}: expected {}, found {}",
                    drift.setting,
                    shown(&drift.expected),
                    shown(&drift.actual)
                )?;
            }
        }
        self.storage.iter().try_for_each(|problem| writeln!(f, "storage: {problem}"))?;
        if self.is_clean() {
            writeln!(f, "No drift.")?;
        }
        for overrides in self.overrides.chunk_by(|one, next| one.node == next.node) {
            overrides.iter().take(1).try_for_each(|first| writeln!(f, "\nOverrides of {}:", first.node))?;
            for Override { setting, cluster, own, .. } in overrides {
                let contrast = cluster.as_ref().map(|value| format!(" (the cluster has {value})")).unwrap_or_default();
                writeln!(f, "  {setting}: {}{contrast}", shown(own))?;
            }
        }
        if !self.unseen.is_empty() {
            let more = self
                .unseen
                .get(MOST_NAMED..)
                .filter(|rest| !rest.is_empty())
                .map(|rest| format!(" and {} more", rest.len()));
            let named =
                self.unseen.iter().take(MOST_NAMED).cloned().collect::<Vec<_>>().join(", ") + &more.unwrap_or_default();
            writeln!(f, "note: the disks of {named} were not seen; run `drift` there for their files and kubelets")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))
    }
}
