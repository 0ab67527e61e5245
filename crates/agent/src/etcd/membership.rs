//! Joining as a learner, gaining a vote, and leaving. Each step is safe to repeat, and none costs quorum.

use std::time::Duration;

use kubewright_host::etcd::{self, Client, Member};
use kubewright_model::{Error, Result};

use super::Cluster;

/// etcd changes its members only when all have been connected for five seconds, and says this until then.
const UNSETTLED: &str = "unhealthy cluster";

/// How far a learner is from its vote.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Promotion {
    NotStarted,
    CatchingUp,
    Voting,
}

/// What came of leaving.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    Removed,
    NotAMember,
    /// It is the only voter, so there is no cluster to leave.
    LastMember,
}

impl Cluster {
    /// Adds a learner at `peer_url`, unless a member is there, and gives all members. etcd takes one learner at a
    /// time, so this waits while another node joins.
    pub fn add_learner(&self, peer_url: &str) -> Result<Vec<Member>> {
        let passing = |error: &etcd::Error| {
            [UNSETTLED, "too many learner", "already exists"].iter().any(|words| error.says(words))
        };
        self.persist("cannot add this node to etcd", passing, |client| {
            let mut members = client.members()?;
            if !members.iter().any(|member| member.has_peer_url(peer_url)) {
                client.add_learner(peer_url)?;
                // Another node may have joined between the two calls.
                members = client.members()?;
            }
            Ok(members)
        })
    }

    /// Gives the learner at `peer_url` its vote, if it is ready for it. It does not wait: call it from a poll.
    pub fn promote(&self, peer_url: &str) -> Result<Promotion> {
        let once = self.clone().with_patience(Duration::ZERO);
        let promotion = once.persist(
            "cannot give this node's etcd member its vote",
            |_| false,
            |client| {
                let Some(member) = client.members()?.into_iter().find(|member| member.has_peer_url(peer_url)) else {
                    return Ok(None);
                };
                Ok(Some(match member {
                    Member { is_learner: false, .. } => Promotion::Voting,
                    // In a young cluster the leader takes even a learner that has never run to be in step.
                    Member { name, .. } if name.is_empty() => Promotion::NotStarted,
                    Member { id, .. } => match client.promote(id) {
                        Ok(()) => Promotion::Voting,
                        Err(error) if error.says("can only promote a learner") => Promotion::CatchingUp,
                        Err(error) => return Err(error),
                    },
                }))
            },
        )?;
        promotion.ok_or_else(|| Error::new(format!("etcd no longer has a member at {peer_url}")))
    }

    /// Removes the member at `peer_url`, unless that would leave the others with no quorum.
    /// Stop the member only afterwards: its own vote may be needed for its removal.
    pub fn leave(&self, peer_url: &str) -> Result<Departure> {
        let survey = self.survey()?;
        let Some(own) = survey.at(peer_url).map(|health| &health.member) else { return Ok(Departure::NotAMember) };
        let others: Vec<_> = survey.voters().filter(|health| health.member.id != own.id).collect();
        if others.is_empty() {
            return Ok(Departure::LastMember);
        }
        if !own.is_learner && !survey.can_lose(own.id) {
            let down = survey.down_besides(|member| member.id == own.id);
            return Err(Error::with_help(
                format!("etcd would lose its quorum without this node, because {down}"),
                "bring the other members back first, or remove those that are gone for good",
            ));
        }
        let serving: Vec<_> = others.iter().filter(|health| health.fault.is_none()).map(|it| &it.member).collect();
        if let Some(successor) = serving.first().filter(|_| !own.is_learner) {
            self.hand_over(own, successor);
        }
        // A member that removes itself stops before it can answer.
        let rest =
            Self { urls: serving.iter().flat_map(|member| member.client_urls.clone()).collect(), ..self.clone() };
        rest.persist(
            "cannot take this node out of etcd",
            |error| error.says(UNSETTLED),
            |client| client.remove(own.id).or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) }),
        )?;
        Ok(Departure::Removed)
    }

    /// Spares the cluster an election. Failing costs only that, and a member that does not lead refuses anyway.
    fn hand_over(&self, leaving: &Member, successor: &Member) {
        if let Some(url) = leaving.client_urls.first() {
            let _ = Client::new(url, &self.tls).and_then(|client| client.move_leader(successor.id));
        }
    }
}
