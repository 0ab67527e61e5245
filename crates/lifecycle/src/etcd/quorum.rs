//! Which members serve, and whether the others can do without one.

use kubewright_host::etcd::{Client, Member};

use super::Cluster;
use crate::parallel::at_once;
use crate::{Error, Result};

/// A member, and how it answered.
#[derive(Debug, Clone)]
pub struct MemberHealth {
    pub member: Member,
    /// Why it does not serve quorum reads, if it does not. A learner never does.
    pub fault: Option<String>,
}

impl MemberHealth {
    /// Its name or, before its first start, its peer URL.
    pub fn label(&self) -> String {
        if self.member.name.is_empty() { self.member.peer_urls.join(",") } else { self.member.name.clone() }
    }
}

/// Every member's health at one moment.
#[derive(Debug, Clone)]
pub struct Survey(pub Vec<MemberHealth>);

impl Cluster {
    /// Asks every member at once.
    pub fn survey(&self) -> Result<Survey> {
        let members = self.members()?;
        let faults = at_once(&members, |member| self.fault_of(member));
        Ok(Survey(members.into_iter().zip(faults).map(|(member, fault)| MemberHealth { member, fault }).collect()))
    }

    fn fault_of(&self, member: &Member) -> Option<String> {
        if member.is_learner {
            return Some("it is a learner".to_owned());
        }
        let mut fault = "it has never started".to_owned();
        for url in &member.client_urls {
            fault = Client::new(url, &self.tls).and_then(|client| client.health()).err()?.to_string();
        }
        Some(fault)
    }
}

impl Survey {
    /// The members that count towards quorum.
    pub fn voters(&self) -> impl Iterator<Item = &MemberHealth> {
        self.0.iter().filter(|health| !health.member.is_learner)
    }

    /// Whether a quorum still serves while the member called `name` is stopped. With one or two voters it cannot.
    pub fn can_spare(&self, name: &str) -> bool {
        self.serving_without(|member| member.name == name) > self.voters().count() / 2
    }

    /// Fails if stopping the member called `name` would cost a quorum that a healthy cluster of this size would keep,
    /// or if another member is down in a cluster too small to spare any.
    pub fn require_spare(&self, name: &str) -> Result<()> {
        let down = self.down_besides(|member| member.name == name);
        if down.is_empty() || self.can_spare(name) {
            return Ok(());
        }
        let message = format!("etcd would lose its quorum while {name} restarts, because {down}");
        Err(Error::with_help(message, "bring the other members back first, or remove those that are gone for good"))
    }

    /// Whether those that would be left after removing member `id` have a quorum among themselves.
    pub(super) fn can_lose(&self, id: u64) -> bool {
        let left = self.voters().filter(|health| health.member.id != id).count();
        self.serving_without(|member| member.id == id) > left / 2
    }

    fn serving_without(&self, absent: impl Fn(&Member) -> bool) -> usize {
        self.voters().filter(|health| health.fault.is_none() && !absent(&health.member)).count()
    }

    /// The other voters that do not serve, as a clause. It is empty if all do.
    pub(super) fn down_besides(&self, excepted: impl Fn(&Member) -> bool) -> String {
        let others = self.voters().filter(|health| !excepted(&health.member));
        let down = others.filter_map(|health| Some(format!("{} is down ({})", health.label(), health.fault.as_ref()?)));
        down.collect::<Vec<_>>().join(" and ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One letter a member, named by its position: `u` is up, `d` is down and `l` is a learner.
    fn survey(states: &str) -> Survey {
        let health = |(id, state): (u64, char)| MemberHealth {
            member: Member { id, name: id.to_string(), is_learner: state == 'l', ..Member::default() },
            fault: (state != 'u').then(|| "no answer".to_owned()),
        };
        Survey((0..).zip(states.chars()).map(health).collect())
    }

    #[test]
    fn a_member_can_be_spared_if_a_majority_serves_without_it() {
        for (states, spared) in
            [("u", false), ("uu", false), ("uul", false), ("uuu", true), ("uud", false), ("duu", true)]
        {
            assert_eq!(survey(states).can_spare("0"), spared, "{states}");
        }
    }

    #[test]
    fn a_small_healthy_cluster_may_restart_but_a_wounded_one_may_not() {
        assert!(["u", "uu", "ul", "uuuud"].iter().all(|states| survey(states).require_spare("0").is_ok()));
        let refusal = survey("uud").require_spare("0").unwrap_err().to_string();
        assert!(refusal.ends_with("because 2 is down (no answer)"), "{refusal}");
    }

    #[test]
    fn a_removal_is_judged_by_the_smaller_cluster() {
        for (states, safe) in [("uu", true), ("uud", false), ("duu", true), ("uuud", true), ("lu", true), ("ul", false)]
        {
            assert_eq!(survey(states).can_lose(0), safe, "{states}");
        }
    }
}
