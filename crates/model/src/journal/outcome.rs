//! What must be seen in effect before a change goes on.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::settings::OwnSettings;

/// What a step reads back. If it does not hold, the change is undone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The kubelet runs with the flags of its file, and with these settings.
    Kubelet(OwnSettings),
    /// The API server has taken the present content of a file that it reloads.
    Reloaded { flag: String, path: String },
    /// Those that were served before the change still are.
    Served(Clients),
}

/// Clients that a change can cut off while every component stays healthy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Clients {
    /// Users of `kubectl exec` and `logs`, which need the API server to reach the kubelet.
    Exec,
    /// Running Pods, with the tokens that they hold.
    Tokens,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kubelet(_) => f.write_str("read back what the kubelet runs with"),
            Self::Reloaded { path, .. } => write!(f, "see that kube-apiserver has reloaded {path}"),
            Self::Served(Clients::Exec) => f.write_str("see that kube-apiserver still reaches the kubelet"),
            Self::Served(Clients::Tokens) => f.write_str("see that running Pods' tokens are still accepted"),
        }
    }
}
