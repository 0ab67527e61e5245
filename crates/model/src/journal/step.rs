//! A step: an action, and how the planner has decided that it is undone.

use serde::{Deserialize, Serialize};

use super::Action;
use crate::encryption::Keys;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    /// `None` where there is nothing to take back.
    pub undo: Option<Undo>,
}

/// The reverse of a step's action.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    pub stage: Stage,
    pub unless: Vec<Hold>,
}

/// The parts of an undo, in their order. Each finds in place what it depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// A member that stops while it has a vote can cost the quorum, so nothing follows until it has left.
    EtcdMember,
    /// What restarts later must find its old files. Of two steps on one file, the first knows the oldest content.
    Files,
    /// No Pod starts without it.
    Kubelet,
    /// With its etcd. The other Pods are healthy only once it answers.
    ApiServer,
    Pods,
    /// They need an API server, and stay pending while none answers.
    Objects,
    /// It takes the credentials with it that all else needs.
    Node,
}

/// A file or a manifest that an undo leaves new, because going back would lose data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub path: String,
    pub condition: Condition,
}

/// When a [`Hold`] applies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Condition {
    /// There is data that the old keys cannot read, or may be at any moment.
    DataNeedsKeys(KeyChange),
    /// This component runs at its new release, and so has converted its data.
    HasConvertedData(String),
}

/// The API server's encryption keys before and after.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyChange {
    pub before: Keys,
    pub after: Keys,
}

impl Step {
    /// `action`, undone by its reverse, but for those of the `holds` that are about its files.
    pub fn new(action: Action, holds: &[Hold]) -> Self {
        let unless = holds.iter().filter(|hold| action.files().any(|file| file.path == hold.path)).cloned().collect();
        Self { undo: action.reversed().map(|(stage, _)| Undo { stage, unless }), action }
    }

    pub fn holds(&self) -> impl Iterator<Item = &Hold> {
        self.undo.iter().flat_map(|undo| &undo.unless)
    }

    /// What is left to do of its undo where the holds `in_force` apply.
    pub fn undo_action(&self, in_force: &[&Hold]) -> Option<Action> {
        let (_, mut action) = self.action.reversed().filter(|_| self.undo.is_some())?;
        let held = |path: &str| in_force.iter().find(|hold| hold.path == path);
        if let Action::Pods(pods) = &mut action {
            // A Pod that keeps its new manifest still restarts around its neighbour, unless it was seen to run.
            pods.retain(|pod| held(&pod.manifest.path).is_none_or(|hold| hold.condition.commits_change()));
            pods.iter_mut().filter(|pod| held(&pod.manifest.path).is_some()).for_each(|pod| *pod = pod.reversed());
        }
        let is_held = action.plain_files().iter().any(|file| held(&file.path).is_some());
        (!is_held).then_some(action)
    }
}

impl Stage {
    /// Whether its steps go back last first. The others keep the order in which each found what it depends on.
    pub(super) fn is_last_first(self) -> bool {
        self <= Self::Kubelet
    }

    /// Whether the undo ends if this stage fails. Else one part that stays down keeps no other from its old state.
    pub fn must_succeed(self) -> bool {
        self == Self::EtcdMember
    }
}

impl Condition {
    /// Whether an interrupted change is finished, and not undone, once this holds.
    pub fn commits_change(&self) -> bool {
        match self {
            Self::DataNeedsKeys(_) => true,
            Self::HasConvertedData(_) => false,
        }
    }

    /// Why a Pod keeps its new manifest.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::DataNeedsKeys(_) => "data may be encrypted with a key that its old settings lack",
            Self::HasConvertedData(_) => "its old release cannot read the data that the new one has written",
        }
    }
}
