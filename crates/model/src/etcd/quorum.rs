//! Which members serve, and whether the others can do without one.

use serde::{Deserialize, Serialize};

use super::Member;
use crate::{Error, Result};

/// A member, and how it answered.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Survey(pub Vec<MemberHealth>);

impl Survey {
    /// The member with this peer URL.
    pub fn at(&self, peer_url: &str) -> Option<&MemberHealth> {
        self.0.iter().find(|health| health.member.has_peer_url(peer_url))
    }

    /// Fails if a member with this name and peer URL cannot be added. One that is there already is no obstacle.
    pub fn admit(&self, name: &str, peer_url: &str) -> Result<()> {
        let is_own = |member: &Member| member.has_peer_url(peer_url);
        let clashes = |member: &&Member| !member.name.is_empty() && (member.name == name) != is_own(member);
        if let Some(other) = self.0.iter().map(|health| &health.member).find(clashes) {
            let urls = other.peer_urls.join(",");
            return Err(Error::with_help(
                format!("{name} at {peer_url} cannot join etcd, which already has {} at {urls}", other.name),
                format!("choose another name or address; if that node is gone, `etcdctl member remove {:x}`", other.id),
            ));
        }
        match self.down_besides(is_own) {
            down if down.is_empty() || self.at(peer_url).is_some() => Ok(()),
            down => Err(Error::with_help(
                format!("etcd takes no new member while {down}"),
                "bring it back or, if it is gone for good, take it out with `etcdctl member remove`",
            )),
        }
    }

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
    pub fn can_lose(&self, id: u64) -> bool {
        let left = self.voters().filter(|health| health.member.id != id).count();
        self.serving_without(|member| member.id == id) > left / 2
    }

    fn serving_without(&self, absent: impl Fn(&Member) -> bool) -> usize {
        self.voters().filter(|health| health.fault.is_none() && !absent(&health.member)).count()
    }

    /// The other voters that do not serve, as a clause. It is empty if all do.
    pub fn down_besides(&self, excepted: impl Fn(&Member) -> bool) -> String {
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

    fn admit(members: &[(&str, &str, bool)]) -> Result<(), String> {
        let health = |(name, url, up): &(&str, &str, bool)| MemberHealth {
            member: Member { name: (*name).to_owned(), peer_urls: vec![(*url).to_owned()], ..Member::default() },
            fault: (!up).then(|| "no answer".to_owned()),
        };
        Survey(members.iter().map(health).collect()).admit("new", "N").map_err(|error| error.to_string())
    }

    #[test]
    fn a_name_or_address_that_another_member_has_is_refused() {
        assert!(admit(&[("new", "A", true)]).unwrap_err().ends_with("already has new at A"));
        assert!(admit(&[("a", "N", true)]).unwrap_err().ends_with("already has a at N"));
        assert_eq!(admit(&[("a", "A", true), ("new", "N", false)]), Ok(()));
        assert_eq!(admit(&[("a", "A", true), ("", "N", false)]), Ok(()));
    }

    #[test]
    fn a_member_that_is_down_is_named() {
        assert!(admit(&[("a", "A", true), ("b", "B", false)]).unwrap_err().contains("b is down"));
    }
}
