//! Asking each member for its health and its release.

use kubewright_catalog::Version;
use kubewright_host::etcd::{Client, Member};
use kubewright_model::etcd::{MemberHealth, Shortfall, Survey, patch_before};
use kubewright_model::parallel::at_once;
use kubewright_model::{Context, Result};
use kubewright_planner::cluster::status::EtcdMember;

use super::Cluster;

impl Cluster {
    /// Asks every member at once.
    pub fn survey(&self) -> Result<Survey> {
        let members = self.members()?;
        let faults = at_once(&members, |member| self.fault_of(member));
        Ok(Survey(members.into_iter().zip(faults).map(|(member, fault)| MemberHealth { member, fault }).collect()))
    }

    /// How each member is, even without a quorum. `None` if none of the endpoints answers.
    pub fn overview(&self) -> Option<Vec<EtcdMember>> {
        let members = Some(self.members_as_known()).filter(|members| !members.is_empty())?;
        Some(at_once(&members, |member| {
            let ask = |url: &String| Client::new(url, &self.tls)?.status();
            let status = member.client_urls.iter().map(ask).reduce(|first, next| first.or(next));
            let mut seen =
                EtcdMember { name: member.name.clone(), is_learner: member.is_learner, ..EtcdMember::default() };
            match status {
                Some(Ok(status)) => {
                    let alarms =
                        status.errors.iter().filter_map(|error| Some(error.split_once("alarm:")?.1.trim().to_owned()));
                    (seen.alarms, seen.size) = (alarms.collect(), status.size.unsigned_abs());
                    (seen.is_leader, seen.fault) = (status.leader == member.id, self.fault_of(member));
                }
                Some(Err(error)) => seen.fault = Some(error.to_string()),
                None => seen.fault = self.fault_of(member),
            }
            seen
        }))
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

    /// Asks every member that has started what it runs: an image's tag need not tell.
    pub fn shortfall(&self, wanted: &Version) -> Result<Option<Shortfall>> {
        if patch_before(wanted).is_none() {
            return Ok(None);
        }
        let mut members = self.members()?;
        members.retain(|member| !member.name.is_empty());
        let versions = at_once(&members, |member| Ok((member.name.clone(), self.version_of(member)?)));
        Ok(Shortfall::of(wanted, versions.into_iter().collect::<Result<_>>()?))
    }

    fn version_of(&self, member: &Member) -> Result<Version> {
        let doing = format!("cannot ask the etcd member {} which release it runs", member.name);
        let answers = member.client_urls.iter().map(|url| Client::new(url, &self.tls)?.version());
        answers.reduce(|first, next| first.or(next)).context(&doing)?.context(&doing)?.parse().context(doing)
    }
}
