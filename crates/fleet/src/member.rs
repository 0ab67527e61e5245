//! One of the other nodes, and where it stands.

use std::fmt;

use kubewright_agent::apply::kubelet_has;
use kubewright_agent::probes::settings_in_effect;
use kubewright_host::kube::Api;
use kubewright_host::ssh::Ssh;
use kubewright_model::node::object;
use kubewright_model::{Context, Error, Reporter, Result};
use serde_json::Value;

use crate::program::{Build, Presence};
use crate::remote::{self, Fault};
use crate::task::{Stage, Summary, Task};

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
pub(super) struct Member<'a> {
    pub link: Link<'a>,
    pub summary: Summary,
}

/// How a node is reached, and how it comes to run this program.
pub(super) struct Link<'a> {
    pub node: String,
    pub ssh: Ssh,
    pub build: &'a Build<'a>,
    pub presence: Presence,
}

impl<'a> Member<'a> {
    /// Reaches a Node and has it check the task. Nothing is left there.
    pub fn check(
        node: &Value,
        user: Option<&str>,
        build: &'a Build<'a>,
        task: &Task,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        let address = object::internal_addresses(node).find_map(|address| address.parse().ok());
        let ssh = Ssh::new(address.context("its Node has no InternalIP")?, user);
        let link = Link { node: object::name(node).to_owned(), presence: build.find(&ssh)?, ssh, build };
        Ok(Self { summary: remote::call(&link, task, Stage::Check, reporter)?, link })
    }

    /// Once the user has agreed, gives a node that will change what it needs: the program, with which `rollback`
    /// works there, and an upgrade's images.
    pub fn prepare(&self, task: &Task, reporter: &dyn Reporter) -> Result<Self> {
        let Link { node, ssh, build, presence } = &self.link;
        let presence = match presence {
            Presence::Lacking(name) if self.summary.has_effect => {
                let path = build.install(ssh, name)?;
                reporter.step(node, &format!("Copied kubewright to {path}"));
                Presence::Installed(path)
            }
            other => other.clone(),
        };
        let link = Link { node: node.clone(), ssh: ssh.clone(), build, presence };
        if self.summary.has_effect && matches!(task, Task::Upgrade(_)) {
            remote::call(&link, task, Stage::Prepare, reporter)?;
        }
        Ok(Self { link, summary: self.summary.clone() })
    }

    /// Has the node make the change.
    pub fn run(&self, api: &Api, task: &Task, reporter: &dyn Reporter) -> Standing {
        let is_read_here = !self.summary.is_control_plane && !self.summary.restarts.is_empty();
        let is_read_here = is_read_here && settings_in_effect(api, &self.link.node).is_ok();
        match remote::call(&self.link, task, Stage::Run, reporter) {
            Ok(summary) if is_read_here => kubelet_has(api, &self.link.node, &summary.kubelet_settings, reporter)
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

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (Fault::Failed(reason) | Fault::Lost(reason)) = fault;
        Self::new(reason)
    }
}
