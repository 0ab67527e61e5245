//! `etcd defrag`.

use std::time::Duration;

use kubewright_host::etcd::{self, Client};
use kubewright_host::poll;
use kubewright_model::etcd::Member;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::words::sized;

use super::Cluster;

const PHASE: &str = "defrag";
const PATIENCE: Duration = Duration::from_secs(60);

impl Cluster {
    /// Drops the history, has each member give its free space back in turn, and clears NOSPACE if all are below `quota`.
    pub fn defragment(&self, quota: u64, reporter: &dyn Reporter) -> Result<()> {
        let client = self.client()?;
        let (mut members, leader) = (self.members()?, client.status().context("cannot ask etcd")?.leader);
        members.retain(|member| !member.is_learner);
        let survey = self.survey()?;
        members.iter().try_for_each(|member| survey.require_spare(&member.name))?;
        reporter.progress("compacting");
        client.compact().context("cannot compact etcd")?;

        // The leader goes last, and hands over first, since a member serves nothing meanwhile.
        members.sort_by_key(|member| member.id == leader);
        let mut largest = 0;
        for member in &members {
            poll::retry(PATIENCE, |_| true, || self.survey()?.require_spare(&member.name))?;
            let (own, doing) = (self.client_of(member)?, format!("cannot defragment {}", member.name));
            if let Some(other) = members.iter().find(|other| other.id != member.id).filter(|_| member.id == leader) {
                drop(own.move_leader(other.id));
            }
            let before = own.status().context(&doing)?.size.unsigned_abs();
            reporter.progress(&format!("defragmenting {}", member.name));
            // A follower compacts some time after the member that was asked.
            own.compact().and_then(|()| await_compaction(&own)).and_then(|()| own.defragment()).context(&doing)?;
            let after = poll::retry(PATIENCE, |_| true, || own.health().and_then(|()| own.status()))
                .context(&doing)?
                .size
                .unsigned_abs();
            reporter.step(PHASE, &format!("{}: from {} to {}", member.name, sized(before), sized(after)));
            largest = largest.max(after);
        }
        if largest >= quota {
            return Err(Error::with_help(
                format!("etcd still holds {}, and its quota is {}", sized(largest), sized(quota)),
                "delete objects, which it still allows, and run this again; or raise `quota-backend-bytes`",
            ));
        }
        if client.clear_no_space().context("cannot clear the alarm")? {
            reporter.step(PHASE, "NOSPACE is cleared, so etcd takes writes again");
        }
        Ok(())
    }

    fn client_of(&self, member: &Member) -> Result<Client> {
        let url = member.client_urls.first().context(format!("{} has never started", member.name))?;
        Client::new(url, &self.tls).context(format!("cannot reach {}", member.name))
    }
}

/// etcd tells nothing of a compaction but that the space in use shrinks.
fn await_compaction(member: &Client) -> etcd::Result<()> {
    let mut before = i64::MAX;
    let settled = poll::every(Duration::from_millis(500), PATIENCE, || {
        member.status().map(|now| (now.size_in_use >= std::mem::replace(&mut before, now.size_in_use)).then_some(()))
    });
    settled.map(drop)
}
