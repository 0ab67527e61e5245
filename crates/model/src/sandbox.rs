//! What a sandbox is asked to run, and what it says. All of it may hold keys, so none has a `Debug`.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files::Content;

/// Where the copy of etcd also listens, without TLS, for the sandbox's own use.
pub const PLAIN_ETCD: &str = "http://127.0.0.1:23790";
/// In [`Source::Scratch`]: what follows the script on the sandbox's input, and the folder that it is unpacked to.
pub const SNAPSHOT: &str = "snapshot.db";
pub const ETCD_DATA: &str = "etcd";

/// Files by their real path on the node, each with its mode. `None` is one that is to be missing.
pub type Substitutes = BTreeMap<String, Option<(Content, u32)>>;

/// One use of a sandbox.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Script {
    pub programs: Vec<Program>,
    pub goal: Goal,
    /// What the programs see in the place of the node's files.
    pub files: Substitutes,
    /// They all lead to the sandbox itself.
    pub addresses: Vec<IpAddr>,
    /// Where other programs of the node listen.
    pub taken: Vec<SocketAddr>,
    /// For the programs and all that they write, in bytes.
    pub memory: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Goal {
    /// Each program in turn ends well.
    #[default]
    Finish,
    /// The one program gets as far as a line with this text.
    Say(String),
    /// Each etcd in turn serves alone, and is stopped.
    Lead,
    /// The programs are a control plane, in the order in which it starts.
    Serve(Exam),
}

/// A container, or a program of the node itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    /// Empty for the node's own root.
    pub image: String,
    /// The folder of the node at which that is mounted.
    pub root: String,
    pub words: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub working_dir: String,
    pub user: u32,
    /// The first is its own.
    pub groups: Vec<u32>,
    pub read_only_root: bool,
    pub memory_limit: Option<u64>,
    pub volumes: Vec<Volume>,
    /// For its probes.
    pub pod: Value,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    pub at: String,
    pub source: Source,
    pub read_only: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// A path of the node. What is written there stays in the sandbox, and no socket there answers.
    Copy(String),
    /// A path of the node itself.
    Real(String),
    /// A path in the folder that the sandbox's programs share.
    Scratch(String),
}

/// What an API server must do, beyond being ready.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exam {
    pub server: String,
    /// By path, with all that they name embedded. The controller manager's may list everything, so it does the asking.
    pub kubeconfigs: BTreeMap<String, String>,
    /// Listing every resource is always among them.
    pub checks: Vec<Check>,
    /// What comes before each key in etcd, such as `/registry/`.
    pub prefix: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Check {
    /// Every page at this path can be read.
    List(String),
    /// This resource, of which etcd holds objects, is served.
    Serves(String),
    Write,
    /// The user of this kubeconfig may get this path.
    Client {
        kubeconfig: String,
        path: String,
    },
    /// The token in this file of the node is accepted.
    Token(String),
    /// The manifest of the program with this name is a valid Pod.
    Manifest(String),
}

/// A line of a sandbox's output.
#[derive(Serialize, Deserialize)]
pub enum Event {
    /// It no longer needs the images to be mounted on the node.
    Mounted,
    Waiting(String),
    Ended(Result<Findings, Failure>),
}

/// What a sandbox has seen on the way to its goal.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    /// Each with the API server's answer.
    pub failed: Vec<(Check, String)>,
    pub unproved: Vec<String>,
    /// How many of each resource were read.
    pub objects: BTreeMap<String, usize>,
    pub revision: i64,
    /// The most that the programs and their files took at one time, in bytes.
    pub peak_memory: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Failure {
    /// `event` is such as "exited with status 1", and `cause` is in the program's own words.
    Program {
        name: String,
        event: String,
        cause: String,
    },
    OutOfMemory,
    /// The sandbox itself could not be made, which says nothing about the programs.
    Unable(String),
}

impl Volume {
    pub fn new(at: impl Into<String>, source: Source) -> Self {
        Self { at: at.into(), source, read_only: false }
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::Unable(error.full_message())
    }
}

impl From<Failure> for crate::Error {
    fn from(failure: Failure) -> Self {
        Self::new(match failure {
            Failure::Program { name, event, cause } => format!("{name} {event}: {cause}"),
            Failure::OutOfMemory => "the node has too little free memory for it".to_owned(),
            Failure::Unable(reason) => reason,
        })
    }
}

impl std::fmt::Display for Check {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::List(path) => write!(f, "list {path}"),
            Self::Serves(resource) => write!(f, "serve the stored {resource}"),
            Self::Write => f.write_str("take a write"),
            Self::Client { kubeconfig, .. } => write!(f, "serve the user of {kubeconfig}"),
            Self::Token(_) => f.write_str("accept the token of a running Pod"),
            Self::Manifest(name) => write!(f, "take the manifest of {name} for a Pod"),
        }
    }
}
