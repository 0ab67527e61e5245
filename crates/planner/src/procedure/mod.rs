//! Work that concerns the whole cluster. A procedure keeps no progress: it reads the next stage off the facts.

mod last_change;
mod rollout;
mod task;

use kubewright_model::Error;
use kubewright_model::etcd::Survey;
use serde::{Deserialize, Serialize};

pub use last_change::{LastChange, reached, run_id};
pub use rollout::{Rollout, differing_files};
pub use task::{Summary, Task};

pub trait Procedure {
    fn next(&self, facts: &FleetFacts) -> Next;
}

/// What a procedure wants done.
#[derive(Debug)]
pub enum Next {
    /// These nodes do a stage, this many at the same time. No further batch starts once a node has failed.
    Run(Stage, Vec<String>, usize),
    /// The user is shown what the nodes would do, and asked.
    Ask,
    /// Nothing may go on until etcd has been looked at anew. If that does not help in time, this is why it ends.
    AwaitEtcd(Error),
    Refuse(Error),
    Done,
}

/// How far a node goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// It plans the change, before the user has agreed and the new config is stored. It changes nothing.
    Check,
    /// It gets what the change needs, the program and the images, and rehearses it.
    Prepare,
    /// It follows the config that is now stored.
    Change,
}

/// All that the operator knows of the cluster: what its nodes have answered, and no file or key of theirs.
#[derive(Debug, Clone, Default)]
pub struct FleetFacts {
    /// The one that stores the config comes first.
    pub nodes: Vec<NodeReport>,
    /// It is forgotten whenever a node has acted.
    pub etcd: Seen<Survey>,
    pub is_agreed: bool,
}

/// Something that may not have been looked at, or not have answered.
#[derive(Debug, Clone, Default)]
pub enum Seen<T> {
    Is(T),
    Unreachable(String),
    #[default]
    NotAsked,
}

#[derive(Debug, Clone)]
pub struct NodeReport {
    pub name: String,
    /// Oldest first.
    pub answers: Vec<(Stage, Answer)>,
}

/// A node's plan in brief, or why it gave none.
pub type Answer = Result<Summary, Fault>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// It said so itself, and has tried to return to its last good state.
    Failed(String),
    /// Its answer never came, so it may still be at work.
    Lost(String),
}

impl NodeReport {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), answers: Vec::new() }
    }

    /// Its answers to one stage.
    pub fn at(&self, stage: Stage) -> impl Iterator<Item = &Answer> {
        self.answers.iter().filter(move |(own, _)| *own == stage).map(|(_, answer)| answer)
    }

    /// The last plan that it told of.
    pub fn summary(&self) -> Option<&Summary> {
        self.answers.iter().rev().find_map(|(_, answer)| answer.as_ref().ok())
    }
}

impl Fault {
    pub fn reason(&self) -> &str {
        let (Self::Failed(reason) | Self::Lost(reason)) = self;
        reason
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Failed(error.with_details())
    }
}
