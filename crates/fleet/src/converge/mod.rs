//! `plan` and `apply` with an Inventory. What there is to do is read off the hosts, so a second run resumes the first.

mod care;
mod newcomers;
mod proposal;
mod supplies;
mod upgrade;

use std::num::NonZeroUsize;

use kubewright_model::{Error, Result};
use kubewright_planner::cluster::manifests::Outcome;
use kubewright_planner::cluster::{Admin, Agenda, Awaited, HostFacts, Marking, NodeEntry, Preview, Refusal, Wanted};
use kubewright_planner::procedure::{FleetFacts, Task};
use kubewright_planner::rotation::Wish;
use kubewright_planner::words::listed;

use self::supplies::Digests;
use crate::members::Strays;
use crate::{Operator, Rolling};

/// What `apply` would do, as the hosts have answered.
pub struct Proposal<'a> {
    pub preview: Preview,
    operator: &'a Operator<'a>,
    wanted: &'a Wanted,
    facts: Vec<HostFacts>,
    agenda: Agenda,
    /// The control plane that acts for the cluster.
    lead: usize,
    has_stacked_etcd: bool,
    /// The cluster's endpoint does not answer.
    is_cut_off: bool,
    settings: Settings,
    digests: Digests,
    strays: Strays,
    /// Its move, if the file asks for one.
    endpoint: Option<Wish>,
}

enum Settings {
    /// There is no cluster yet.
    WithInit,
    Planned(FleetFacts),
    /// They can be planned only once the cluster is at its new version.
    AfterUpgrade,
}

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// How many workers change at once.
    pub batch_size: NonZeroUsize,
    /// The user is not asked.
    pub confirmed: bool,
}

/// How the cluster was left.
pub struct Reached {
    pub lead: usize,
    /// The hosts whose Nodes are not Ready.
    pub unready: Vec<String>,
    pub hand_edits: usize,
}

impl Proposal<'_> {
    /// The pins of the cluster's CAs. A cluster that has yet to be started has none.
    pub fn authorities(&self) -> &[String] {
        self.facts.get(self.lead).and_then(HostFacts::member).map_or(&[], |member| &member.authorities)
    }

    /// The caller has locked the control planes, and the user has agreed.
    ///
    /// New hosts get their programs first, since that can fail and harms nothing. They join last, when the cluster has
    /// the config and the version that their files are for.
    pub fn carry_out(mut self, options: Options) -> Result<Reached> {
        if !self.strays.places.is_empty() {
            return self.take_strays_back(options);
        }
        self.prepare_newcomers()?;
        self.start_cluster()?;
        self.move_endpoint(options)?;
        let mut hand_edits = 0;
        let is_deferred = matches!(self.settings, Settings::AfterUpgrade);
        if let Settings::Planned(facts) = std::mem::replace(&mut self.settings, Settings::WithInit) {
            hand_edits = self.change_settings(facts, options)?;
        }
        self.agenda.upgrades.iter().try_for_each(|upgrade| self.upgrade(upgrade, options))?;
        if is_deferred {
            hand_edits = self.change_settings(self.plan_deferred_settings(options)?, options)?;
        }
        self.install_manifests()?;
        self.join_newcomers()?;
        self.set_timers()?;
        self.finish().map(|unready| Reached { lead: self.lead, unready, hand_edits })
    }

    fn admin<T: serde::de::DeserializeOwned>(&self, request: Admin) -> Result<T> {
        self.operator.admin(self.lead, request)
    }

    fn announce(&self, message: &str) -> Result<()> {
        self.operator.proceed().inspect(|()| self.operator.reporter.step("apply", message))
    }

    fn settings_task(&self, place: usize) -> Task {
        self.wanted.settings_task(&self.wanted.inventory.hosts[place], place == self.lead, &self.agenda.version)
    }

    fn plan_settings(&self, preview: &mut Preview) -> FleetFacts {
        Rolling::new(self.operator, self.lead, &|place| self.settings_task(place)).check(
            &self.agenda.members,
            None,
            preview,
        )
    }

    fn plan_deferred_settings(&self, options: Options) -> Result<FleetFacts> {
        let mut preview = Preview::default();
        let facts = self.plan_settings(&mut preview);
        Rolling::show(&facts, "Change the settings", &mut preview);
        self.agree_to_more(&preview, options)
            .map(|()| facts)
            .map_err(|error| Error::new(format!("the upgrade is done, but not the settings: {}", error.with_details())))
    }

    /// For what could not be planned until other work was done.
    fn agree_to_more(&self, preview: &Preview, options: Options) -> Result<()> {
        if preview.changes {
            self.operator.reporter.output(&preview.to_string());
        }
        preview.require_safe()?;
        self.operator.reporter.require_consent("Make these changes too?", options.confirmed || !preview.changes)
    }

    /// Gives the number of hand edits that stay.
    fn change_settings(&self, mut facts: FleetFacts, options: Options) -> Result<usize> {
        if facts.nodes.iter().filter_map(|node| node.summary()).any(|summary| summary.has_effect) {
            self.announce("Changing the settings")?;
        }
        let task_for = |place| self.settings_task(place);
        Rolling::new(self.operator, self.lead, &task_for).carry_out(
            &mut facts,
            options.batch_size,
            self.has_stacked_etcd,
        )?;
        Ok(facts.nodes.iter().filter_map(|node| node.summary()).map(|summary| summary.hand_edits).sum())
    }

    fn manifests(&self, dry_run: bool) -> Result<Outcome> {
        let (objects, drop_hand_edits) = (self.wanted.contents.manifests.clone(), self.wanted.terms.drop_hand_edits);
        if objects.is_empty() {
            Ok(Outcome::default())
        } else {
            self.admin(Admin::Manifests { objects, dry_run, drop_hand_edits })
        }
    }

    fn install_manifests(&self) -> Result<()> {
        self.operator.proceed()?;
        let refusals = self.manifests(false)?.refusals;
        let lines = refusals.iter().map(Refusal::to_string).reduce(|all, next| format!("{all}\n  {next}"));
        lines.map_or(Ok(()), |lines| Err(Error::new(format!("the manifests were not installed:\n  {lines}"))))
    }

    /// Marks the Nodes as they now are, waits for the new ones, and gives the names of all that are not Ready.
    fn finish(&self) -> Result<Vec<String>> {
        let (operator, hosts) = (self.operator, &self.wanted.inventory.hosts);
        operator.proceed()?;
        let (_, cluster) = operator.lead(&[self.lead])?;
        let marking = |node: &NodeEntry| Marking::of(&hosts[operator.place_of(&node.name)?], node);
        let markings: Vec<_> = cluster.nodes.iter().filter_map(marking).collect();
        if !markings.is_empty() {
            self.admin::<()>(Admin::Mark(markings))?;
        }
        if !self.agenda.drained.is_empty() {
            self.admin::<()>(Admin::Uncordon(self.agenda.drained.clone()))?;
        }
        let must_be_ready = !self.wanted.contents.manifests.is_empty();
        let new = self.agenda.first.iter().chain(&self.agenda.newcomers);
        let awaited: Vec<_> =
            new.map(|place| Awaited { node: hosts[*place].name.clone(), kubelet: None, must_be_ready }).collect();
        let without_network: Vec<String> =
            if awaited.is_empty() { Vec::new() } else { self.admin(Admin::Await(awaited))? };
        if !without_network.is_empty() {
            operator
                .reporter
                .warn(&format!("there is no Pod network on {} yet; name one in `manifests`", listed(&without_network)));
        }
        operator.each(operator.control_planes(), |place| drop(operator.admin::<()>(place, Admin::Remember)));
        let nodes = operator.lead(&[self.lead])?.1.nodes.into_iter();
        Ok(nodes
            .filter(|node| !node.is_ready && operator.place_of(&node.name).is_some())
            .map(|node| node.name)
            .collect())
    }
}
