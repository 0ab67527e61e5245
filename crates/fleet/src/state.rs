//! Where a node stands when a procedure has ended.

use std::fmt;

use kubewright_planner::procedure::{Fault, NodeReport, Stage};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeState {
    NotStarted,
    UpToDate,
    Changed,
    Failed,
    Unknown,
}

impl NodeState {
    /// Of several turns, that which says most.
    pub fn of(node: &NodeReport) -> Self {
        let states = node.at(Stage::Change).map(|answer| match answer {
            Ok(summary) if summary.has_effect => Self::Changed,
            Ok(_) => Self::UpToDate,
            Err(Fault::Failed(_)) => Self::Failed,
            Err(Fault::Lost(_)) => Self::Unknown,
        });
        states.max().unwrap_or(Self::NotStarted)
    }
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotStarted => "not started",
            Self::UpToDate => "up to date",
            Self::Changed => "changed",
            Self::Failed => "failed",
            Self::Unknown => "unknown: it may still be at work",
        })
    }
}
