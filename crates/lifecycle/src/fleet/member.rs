//! One of the other nodes, and where it stands.

use std::fmt;

use kubewright_host::kube::Api;
use kubewright_host::ssh::Ssh;
use serde_json::Value;

use super::program;
use super::remote::{self, Fault};
use super::task::{Stage, Summary, Task};
use crate::apply::kubelet_has;
use crate::node::object;
use crate::observed::settings_in_effect;
use crate::{Context, Error, Reporter, Result};

/// Where a node stands in a rollout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    NotStarted,
    UpToDate,
    Changed,
    /// With the reason. The node has tried to return to its last good state.
    Failed(String),
    /// The connection was lost, so it may still be at work.
    Unknown(String),
}

impl Standing {
    pub(super) fn after(summary: &Summary) -> Self {
        if summary.has_effect { Self::Changed } else { Self::UpToDate }
    }

    pub(super) fn fault(&self) -> Option<&str> {
        if let Self::Failed(reason) | Self::Unknown(reason) = self { Some(reason) } else { None }
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotStarted => "not started",
            Self::UpToDate => "up to date",
            Self::Changed => "changed",
            Self::Failed(_) => "failed",
            Self::Unknown(_) => "unknown: it may still be at work",
        })
    }
}

/// A node that has passed its checks.
pub(super) struct Member {
    pub name: String,
    pub summary: Summary,
    ssh: Ssh,
    program: String,
}

impl Member {
    /// Reaches a Node, gives it the program if it lacks that, and has it check the task.
    pub fn check(node: &Value, user: Option<&str>, task: &Task, reporter: &dyn Reporter) -> Result<Self> {
        let name = object::name(node).to_owned();
        let address = object::internal_addresses(node).find_map(|address| address.parse().ok());
        let ssh = Ssh::new(address.context("its Node has no InternalIP")?, user);
        let program = program::provide(&ssh, &name, reporter)?;
        match remote::call(&ssh, &program, &name, task, Stage::Check, reporter) {
            Ok(summary) => Ok(Self { name, summary, ssh, program }),
            Err(Fault::Failed(reason) | Fault::Lost(reason)) => Err(Error::new(reason)),
        }
    }

    /// Has the node make the change.
    pub fn run(&self, api: &Api, task: &Task, reporter: &dyn Reporter) -> Standing {
        let is_read_here = !self.summary.is_control_plane && !self.summary.restarts.is_empty();
        let is_read_here = is_read_here && settings_in_effect(api, &self.name).is_ok();
        match remote::call(&self.ssh, &self.program, &self.name, task, Stage::Run, reporter) {
            Ok(summary) if is_read_here => kubelet_has(api, &self.name, &summary.kubelet_settings, reporter)
                .map_or_else(
                    |error| {
                        Standing::Failed(format!(
                            "{}\n  `rollback` on the node undoes the change",
                            remote::describe(&error)
                        ))
                    },
                    |()| Standing::after(&summary),
                ),
            Ok(summary) => Standing::after(&summary),
            Err(Fault::Failed(reason)) => Standing::Failed(reason),
            Err(Fault::Lost(reason)) => Standing::Unknown(reason),
        }
    }
}
