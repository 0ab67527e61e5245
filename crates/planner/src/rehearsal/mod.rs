//! From the Pods that a node is to run, to a script that runs them in a sandbox with no network.

mod control_plane;
mod program;
#[cfg(test)]
mod tests;

use kubewright_catalog::Component;
use kubewright_model::journal::Change;
use serde::{Deserialize, Serialize};

pub use control_plane::{Cast, Production, lone_etcd};
pub use program::{Surroundings, program, set_flag};

/// When a command rehearses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Rehearsal {
    #[default]
    BeforeChange,
    Never,
    /// It was held before any node was changed.
    Done,
    /// A plan is rehearsed too, and a rehearsal that cannot be held is an error.
    Now,
}

impl Rehearsal {
    pub fn is_due(self) -> bool {
        matches!(self, Self::BeforeChange | Self::Now)
    }

    /// That of a change which has had its rehearsal, if it was to have one.
    #[must_use]
    pub fn held(self) -> Self {
        if self.is_due() { Self::Done } else { self }
    }

    /// That of a command with `--skip-rehearsal`.
    pub fn unless(is_skipped: bool) -> Self {
        if is_skipped { Self::Never } else { Self::BeforeChange }
    }
}

/// The static Pods that `change` starts anew.
pub fn restarted(change: &Change) -> Vec<Component> {
    change.pods().filter(|pod| pod.manifest.after.is_some()).filter_map(|pod| Component::from_name(&pod.name)).collect()
}
