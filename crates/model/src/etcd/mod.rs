//! etcd's members, and what their health and releases allow.

mod quorum;
mod releases;

use serde::{Deserialize, Serialize};

pub use quorum::{MemberHealth, Survey};
pub use releases::{PATCH_CHECK, Shortfall, oldest_external, patch_before};

/// A member of the cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub id: u64,
    /// Empty until the member has started for the first time, and so are its client URLs.
    pub name: String,
    pub peer_urls: Vec<String>,
    pub client_urls: Vec<String>,
    /// A learner copies the data but has no vote, so it does not count towards quorum.
    pub is_learner: bool,
}

impl Member {
    /// Whether its peers reach it at this URL.
    pub fn has_peer_url(&self, peer_url: &str) -> bool {
        self.peer_urls.iter().any(|url| url == peer_url)
    }
}
