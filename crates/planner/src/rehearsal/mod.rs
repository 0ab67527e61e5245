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
    /// A plan is rehearsed too, and a rehearsal that cannot be held is an error.
    Now,
}

impl Rehearsal {
    /// That of a command with `--skip-rehearsal`.
    pub fn unless(is_skipped: bool) -> Self {
        if is_skipped { Self::Never } else { Self::BeforeChange }
    }
}

/// The static Pods that `change` starts anew.
pub fn restarted(change: &Change) -> Vec<Component> {
    change.pods().filter(|pod| pod.manifest.after.is_some()).filter_map(|pod| Component::from_name(&pod.name)).collect()
}
