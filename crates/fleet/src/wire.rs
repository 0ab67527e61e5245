//! What the two ends of a connection say. A request is one line of JSON, and so is each event of its answer. An empty
//! line from the operator says that it is still there.

use std::time::Duration;

use kubewright_planner::cluster::Request;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The hidden command that answers.
pub const COMMAND: &str = "fleet-step";
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// The longest line of either side.
pub const MOST_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    /// The name of the node that it is meant for.
    pub host: String,
    /// An API server to use while the cluster's endpoint does not answer.
    pub detour: Option<String>,
    /// How many bytes follow the line.
    pub payload: u64,
    pub request: Request,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// The first of a connection, with the digest of the program's sources. Both ends must have the same.
    Greeting(String),
    Step(String),
    Warning(String),
    Progress(String),
    Done(Value),
    Failed(String),
}

impl Event {
    /// The first line end closes whatever a login script left open.
    pub fn line(&self) -> String {
        format!("\n{}\n", json!(self))
    }
}
