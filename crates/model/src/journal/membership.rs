//! What a `join` adds to a cluster, with all that taking it out again needs.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Membership {
    Node(NewNode),
    Etcd(NewMember),
}

/// A machine that was no node before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewNode {
    pub name: String,
    pub cri_socket: String,
    pub began: SystemTime,
    /// The cluster had a Node of this name already.
    pub was_registered: bool,
    /// The files and folders that were not there.
    pub made: Vec<String>,
}

/// A member that is added to etcd.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewMember {
    pub peer_url: String,
    /// The client URLs of the other voters.
    pub others: Vec<String>,
    pub certificates_dir: String,
    pub cri_socket: String,
    pub pod: String,
    /// It held no member's data before.
    pub data_dir: String,
}

impl fmt::Display for Membership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(node) => write!(f, "the node {}", node.name),
            Self::Etcd(member) => write!(f, "etcd's member {}", member.peer_url),
        }
    }
}
