//! etcd's members, and what their health and releases allow.

mod quorum;
mod releases;

use kubewright_render::EtcdMember;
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

/// What `own` must be started with: etcd wants every peer URL of the cluster, each under a name.
pub fn initial_cluster(own: &EtcdMember, members: &[Member]) -> Vec<EtcdMember> {
    let others = members.iter().filter(|member| !member.has_peer_url(&own.peer_url)).flat_map(|member| {
        let name = if member.name.is_empty() { format!("{:x}", member.id) } else { member.name.clone() };
        member.peer_urls.iter().map(move |url| EtcdMember { name: name.clone(), peer_url: url.clone() })
    });
    others.chain([own.clone()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_that_has_never_started_is_named_by_its_id() {
        let member =
            |id, name: &str| Member { id, name: name.into(), peer_urls: vec![format!("u{id}")], ..Member::default() };
        let own = EtcdMember { name: "own".into(), peer_url: "u2".into() };
        let members = initial_cluster(&own, &[member(1, "a"), member(2, ""), member(26, "")]);
        assert_eq!(EtcdMember::list(&members), "a=u1,1a=u26,own=u2");
    }
}
