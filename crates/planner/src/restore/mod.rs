//! Which control planes take part in a restore or a recovery, and whether it is safe to begin or to resume one.

mod files;

use crate::words::listed;
use std::collections::BTreeMap;

use jiff::Timestamp;
use kubewright_model::backup::Header;
use kubewright_model::restore::{Intent, Progress, Seat, Step};
use kubewright_model::{Error, Result};
use serde::{Deserialize, Serialize};

pub use files::{files_for, fit_for_use, set_pod_flag, trust_of};

const LEAST_BUMP: i64 = 1_000_000_000;

/// One host, as it is without any API server.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub seat: Seat,
    /// The pins of its cluster's present and former CAs. A bare host has none.
    pub authorities: Vec<String>,
    /// As [`trust_of`] gives it.
    pub trust: String,
    pub has_external_etcd: bool,
    pub has_data: bool,
    /// Its own member serves a read that a quorum has confirmed.
    pub has_quorum: bool,
    /// The peer URL of each member that it knows of, by name.
    pub members: BTreeMap<String, String>,
    pub progress: Option<Progress>,
}

/// The control planes of a cluster, as they have answered.
#[derive(Debug, Clone, Default)]
pub struct Roll {
    pub present: Vec<Standing>,
    /// Those that do not answer, and that the user has not declared dead.
    pub silent: Vec<String>,
}

impl Roll {
    /// The newest intent, if it is for this backup, has not ended, and can go on with the seats that answer.
    pub fn resumable(&self, backup: Option<&str>) -> Option<Intent> {
        let newest = &self.progresses().max_by_key(|it| it.intent.serial)?.intent;
        let own = || self.progresses().filter(|it| it.intent == *newest);
        let are_all_here = newest.seats.iter().all(|seat| self.of(&seat.node).is_some());
        let has_ended =
            newest.seats.iter().filter_map(|seat| self.of(&seat.node)).all(|it| it.has_done(newest, Step::Finish));
        // Once one has swapped, all had stopped, so a seat that is missing runs no old etcd.
        let is_committed = own().any(|it| it.has(Step::Swap));
        let has_stopped = own().any(|it| it.has(Step::Stop));
        (newest.backup.as_deref() == backup && !has_ended && (is_committed || are_all_here && has_stopped))
            .then(|| newest.clone())
    }

    /// A new restore, and what its user should know. It is refused over another cluster.
    pub fn restore(&self, name: &str, header: &Header, now: Timestamp) -> Result<(Intent, Vec<String>)> {
        let living = || self.present.iter().filter(|it| !it.seat.is_bare);
        if let Some(other) = living().find(|it| !it.authorities.is_empty() && !header.is_of_cluster(&it.authorities)) {
            return Err(Error::with_help(
                format!(
                    "this backup is of another cluster than the one on {}, so nothing was changed",
                    other.seat.node
                ),
                "name that cluster's own backup, or run `kubewright reset` on its nodes first",
            ));
        }
        if header.snapshot.is_none() && !header.has_external_etcd
            || living().any(|it| it.has_external_etcd != header.has_external_etcd)
        {
            return Err(Error::new(
                "this backup's etcd is not where the cluster has it: one is external, and the other is not",
            ));
        }
        // A bare host would get keys that the others have since replaced.
        let has_other_keys = living().any(|it| !it.trust.is_empty() && it.trust != header.trust);
        let (seats, left): (Vec<_>, Vec<_>) =
            self.present.iter().map(|it| it.seat.clone()).partition(|it| !(it.is_bare && has_other_keys));
        let mut notes = Vec::from_iter(left.iter().map(|it| {
            format!(
                "{} stays bare, since the keys may have changed; `node remove --dead` and `apply` make it a node",
                it.node
            )
        }));
        notes.extend(
            self.silent
                .iter()
                .map(|name| format!("{name} does not answer, and is left out; `apply` makes it a member again")),
        );
        let known =
            living().map(|it| it.members.len()).chain([seats.len() + self.silent.len()]).max().unwrap_or_default();
        if self.silent.len() > known / 2 && !header.has_external_etcd {
            return Err(Error::with_help(
                format!(
                    "{} do not answer, and could come back as a second etcd that takes writes",
                    listed(&self.silent)
                ),
                "bring them back; or wipe them or keep them off for good, and name each with --dead",
            ));
        }
        // The clock outruns any cluster's writes, so this is past every revision that an earlier restore led to.
        let revision = header.snapshot.as_ref().map_or(0, |it| it.revision);
        let bump = (now.as_microsecond() / 10).saturating_sub(revision).max(LEAST_BUMP);
        let backup = Some(name.to_owned());
        Ok((
            Intent {
                backup,
                bump,
                has_other_keys,
                has_external_etcd: header.has_external_etcd,
                ..self.intent(seats, now)
            },
            notes,
        ))
    }

    /// A new recovery, among the control planes that have data.
    pub fn recovery(&self, now: Timestamp) -> Result<Intent> {
        if self.present.iter().any(|it| it.has_external_etcd) {
            return Err(Error::new("etcd is external, so recovering it is its owner's job; nothing was changed"));
        }
        if let Some(serving) = self.present.iter().find(|it| it.has_quorum) {
            return Err(Error::with_help(
                format!("etcd has a quorum, as {} shows, so nothing was changed", serving.seat.node),
                "`status` shows what is wrong; `node remove NAME --dead` is for a member that is gone",
            ));
        }
        let seats = Vec::from_iter(self.present.iter().filter(|it| it.has_data).map(|it| it.seat.clone()));
        if seats.is_empty() {
            return Err(Error::with_help(
                "no control plane that answers has any data of etcd's",
                "`backup restore` brings a backup back",
            ));
        }
        Ok(self.intent(seats, now))
    }

    /// The peer URLs of the members that have no seat. None of them may be running.
    pub fn unseated(&self, intent: &Intent, header: Option<&Header>) -> BTreeMap<String, String> {
        let of_backup = header.and_then(|it| it.snapshot.as_ref()).map(|it| &it.members);
        let all = self.present.iter().map(|it| &it.members).chain(of_backup).flatten();
        let others =
            all.filter(|(_, url)| !intent.has_external_etcd && intent.seats.iter().all(|seat| seat.peer_url != **url));
        others.map(|(name, url)| (name.clone(), url.clone())).collect()
    }

    /// In a recovery, the seat with the highest revision. Once one has swapped, no other can take its place.
    pub fn seed(&self, intent: &Intent) -> Result<Option<String>> {
        if intent.backup.is_some() {
            return Ok(None);
        }
        if let Some(absent) = intent.seats.iter().find(|seat| self.of(&seat.node).is_none()) {
            let serving = self.present.iter().find(|it| it.has_quorum && it.has_done(intent, Step::StartEtcd));
            let help = "bring it back, or restore a backup";
            let lack =
                || Error::with_help(format!("{} may have the newest data, and does not answer", absent.node), help);
            return serving.map(|it| Some(it.seat.node.clone())).ok_or_else(lack);
        }
        let revision = |it: &Standing| {
            Some((it.progress.as_ref().filter(|own| own.intent == *intent)?.staged.revision?, it.seat.node.clone()))
        };
        let (_, seed) = self.present.iter().filter_map(revision).max().ok_or_else(|| {
            Error::with_help(
                "the data of no control plane can be started, and all is still in its place",
                "`backup restore` brings a backup back",
            )
        })?;
        Ok(Some(seed))
    }

    pub fn of(&self, node: &str) -> Option<&Standing> {
        self.present.iter().find(|it| it.seat.node == node)
    }

    fn intent(&self, seats: Vec<Seat>, begun: Timestamp) -> Intent {
        let serial = self.progresses().map(|it| it.intent.serial).max().unwrap_or_default().saturating_add(1);
        Intent { serial, begun, seats, ..Intent::default() }
    }

    fn progresses(&self) -> impl Iterator<Item = &Progress> {
        self.present.iter().filter_map(|it| it.progress.as_ref())
    }
}

impl Standing {
    pub fn has_done(&self, intent: &Intent, step: Step) -> bool {
        self.progress.as_ref().is_some_and(|it| it.intent == *intent && it.has(step))
    }
}
