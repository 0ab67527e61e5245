//! `--all-nodes`: every node is checked before any changes. Then the control planes change one by one, and the workers
//! in batches. Each plans from its own state, so a run that is repeated takes up where the last one ended.

use std::num::NonZeroUsize;

use kubewright_check::change::{ETCD_QUORUM, FILES_DIFFER};
use kubewright_model::Error;

use super::{FleetFacts, Next, NodeReport, Procedure, Seen, Stage};
use crate::refusal;

pub struct Rollout {
    /// How many workers change at once.
    pub batch_size: NonZeroUsize,
    /// The control planes run etcd's members, and so must wait for its quorum.
    pub has_stacked_etcd: bool,
}

impl Procedure for Rollout {
    fn next(&self, facts: &FleetFacts) -> Next {
        let everywhere = |stage, failure: &str| {
            let waiting = names(facts.nodes.iter().filter(|node| node.at(stage).next().is_none()));
            let refusal = |faults| Next::Refuse(Error::new(format!("not every node {failure}:{faults}")));
            if waiting.is_empty() {
                faults(facts, stage).map(refusal)
            } else {
                Some(Next::Run(stage, waiting, usize::MAX))
            }
        };
        let stopped = |faults| {
            let help = "mend that and run the same command, which resumes";
            Next::Refuse(Error::with_help(format!("the rollout has stopped:{faults}"), help))
        };
        everywhere(Stage::Check, "passed its checks, so nothing was changed")
            .or_else(|| (!facts.is_agreed).then(|| differing_files(facts).map_or(Next::Ask, Next::Refuse)))
            .or_else(|| everywhere(Stage::Prepare, "could prepare and rehearse it, so the change was made on none"))
            .or_else(|| faults(facts, Stage::Change).map(stopped))
            .or_else(|| self.next_turn(facts))
            .unwrap_or(Next::Done)
    }
}

impl Rollout {
    fn next_turn(&self, facts: &FleetFacts) -> Option<Next> {
        let is_control_plane = |node: &&NodeReport| node.summary().is_some_and(|it| it.is_control_plane);
        let after_turns = |count| facts.nodes.iter().filter(move |node| node.at(Stage::Change).count() == count);
        if let Some(node) = after_turns(0).find(is_control_plane) {
            return Some(self.once_etcd_can_spare(node, facts));
        }
        let workers = names(after_turns(0));
        if !workers.is_empty() {
            return Some(Next::Run(Stage::Change, workers, self.batch_size.get()));
        }
        // Every control plane accepts a new issuer or key by now, so those that have waited for that can use it.
        let waiting = after_turns(1).find(|node| node.summary().is_some_and(|it| it.awaits_peers));
        waiting.map(|node| self.once_etcd_can_spare(node, facts))
    }

    /// Whatever restarts on a control plane may take it down, and its member with it.
    fn once_etcd_can_spare(&self, node: &NodeReport, facts: &FleetFacts) -> Next {
        let may_restart =
            node.summary().is_none_or(|it| !it.restarts.is_empty() || it.awaits_peers || it.is_unfinished);
        let objection = match &facts.etcd {
            _ if !self.has_stacked_etcd || !may_restart => None,
            Seen::Is(survey) => survey.require_spare(&node.name).err().map(|error| error.full_message()),
            Seen::Unreachable(reason) => Some(reason.clone()),
            Seen::NotAsked => Some("etcd has not been asked".to_owned()),
        };
        objection.map_or(Next::Run(Stage::Change, names([node]), 1), |objection| {
            let help = "bring the other members back, or remove those that are gone for good, and run this again";
            Next::AwaitEtcd(Error::with_help(refusal::line(&refusal::new(&ETCD_QUORUM, objection)), help))
        })
    }
}

fn names<'a>(nodes: impl IntoIterator<Item = &'a NodeReport>) -> Vec<String> {
    nodes.into_iter().map(|node| node.name.clone()).collect()
}

/// A line for each node that has not come through a stage, if there is one.
fn faults(facts: &FleetFacts, stage: Stage) -> Option<String> {
    let line =
        |node: &NodeReport| Some(format!("\n{}: {}", node.name, node.at(stage).last()?.as_ref().err()?.reason()));
    Some(facts.nodes.iter().filter_map(line).collect::<String>()).filter(|lines| !lines.is_empty())
}

/// API servers that judge by different files give a client one answer or another by chance.
pub fn differing_files(facts: &FleetFacts) -> Option<Error> {
    let (first, others) = facts.nodes.split_first()?;
    let (own, mut refusals) = (&first.summary()?.referenced, Vec::new());
    for node in others {
        let theirs = node.summary().into_iter().flat_map(|summary| &summary.referenced);
        for (path, _) in theirs.filter(|(path, digest)| own.get(*path).is_some_and(|ours| ours != *digest)) {
            let message = format!("{}: {path} differs from that on {}", node.name, first.name);
            refusals.push(refusal::new(&FILES_DIFFER, message));
        }
    }
    let heading = "the control planes would not run the same configuration, so nothing was changed";
    let help = "give each the same content, and run this again";
    (!refusals.is_empty()).then(|| Error::with_help(refusal::listing(heading, &refusals), help))
}
