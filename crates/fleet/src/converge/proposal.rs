//! Asks every host what it would do. Nothing lasting is written to any.

use kubewright_catalog::Version;
use kubewright_model::Result;
use kubewright_planner::cluster::drain::Obstacles;
use kubewright_planner::cluster::{Admin, Agenda, Marking, NodeEntry, Preview, Section, Wanted, manifests};
use kubewright_planner::cluster::{ClusterFacts, HostFacts, Refusal, Request};
use kubewright_planner::procedure::NodeReport;
use serde_json::Value;

use super::{Proposal, Settings};
use crate::members::Strays;
use crate::{Operator, Rolling};

impl<'a> Proposal<'a> {
    /// With `waits`, each host first ends what an earlier operator started there.
    pub fn new(operator: &'a Operator<'a>, wanted: &'a Wanted, waits: bool) -> Result<Self> {
        let facts = operator.survey(waits)?;
        let control_planes = operator.members(facts.iter().map(Some));
        let (lead, cluster) = (!control_planes.is_empty()).then(|| operator.lead(&control_planes)).transpose()?.unzip();
        let agenda = Agenda::new(wanted, &facts, cluster.as_ref());
        let mut preview =
            Preview { notes: agenda.notes.clone(), refusals: agenda.refusals.clone(), ..Preview::default() };
        let mut proposal = Self {
            lead: lead.or(agenda.first).unwrap_or_default(),
            has_stacked_etcd: cluster.as_ref().is_some_and(|cluster| cluster.has_stacked_etcd),
            is_cut_off: cluster.as_ref().is_some_and(|cluster| cluster.detour.is_some()),
            ..Self::blank(operator, wanted, facts, agenda)
        };
        if proposal.has_stacked_etcd && control_planes.len() > 1 {
            proposal.strays = Strays::find(operator, proposal.lead, &control_planes);
        }
        if !proposal.strays.places.is_empty() {
            proposal.preview_strays(&mut preview);
        } else if preview.refusals.is_empty() {
            proposal.look(cluster.as_ref(), &mut preview)?;
        }
        Ok(Self { preview, ..proposal })
    }

    /// Only [`Proposal::prepare_newcomers`] is meant for it: a restore makes these hosts nodes at `version`.
    pub(crate) fn of_bare_hosts(
        operator: &'a Operator<'a>,
        wanted: &'a Wanted,
        places: &[usize],
        version: Version,
    ) -> Result<Self> {
        let mut facts = vec![HostFacts::default(); operator.hosts().len()];
        let answers = operator.all(places, "not every bare host answers", |place| {
            operator.ask(place, Request::Survey { waits: false })
        })?;
        places.iter().zip(answers).for_each(|(place, answer)| facts[*place] = answer);
        let agenda = Agenda::of_bare_hosts(wanted, &facts, places, version);
        Refusal::require_none(&agenda.refusals)?;
        let mut proposal = Self::blank(operator, wanted, facts, agenda);
        proposal.verify_supplies(&mut Preview::default()).map(|()| proposal)
    }

    fn blank(operator: &'a Operator<'a>, wanted: &'a Wanted, facts: Vec<HostFacts>, agenda: Agenda) -> Self {
        let (preview, digests, strays) = Default::default();
        Self {
            preview,
            operator,
            wanted,
            facts,
            agenda,
            lead: 0,
            has_stacked_etcd: false,
            is_cut_off: false,
            settings: Settings::WithInit,
            digests,
            strays,
            endpoint: None,
        }
    }

    /// The stages are shown in the order of [`Proposal::carry_out`].
    fn look(&mut self, cluster: Option<&ClusterFacts>, preview: &mut Preview) -> Result<()> {
        self.verify_supplies(preview)?;
        let mut of_settings = Preview::default();
        if self.agenda.first.is_none() {
            let facts = (!self.agenda.is_between_versions).then(|| self.plan_settings(preview));
            let facts =
                facts.filter(|facts| facts.nodes.iter().filter_map(NodeReport::summary).all(|it| !it.awaits_upgrade));
            facts.iter().for_each(|facts| Rolling::show(facts, "Change the settings", &mut of_settings));
            self.settings = facts.map_or(Settings::AfterUpgrade, Settings::Planned);
        }
        self.examine_newcomers(preview);
        if let Some(first) = self.agenda.first {
            preview.add(self.section(&format!("Start a cluster at {}", self.agenda.version), [(first, String::new())]));
        }
        cluster.into_iter().for_each(|cluster| self.preview_move(cluster, preview));
        let has_new_settings = of_settings.changes;
        of_settings.stages.into_iter().for_each(|stage| preview.add(stage));
        preview.notes.extend(of_settings.notes);
        preview.refusals.extend(of_settings.refusals);
        self.preview_upgrades(has_new_settings, preview)?;
        self.foresee_drains(preview)?;
        if matches!(self.settings, Settings::AfterUpgrade) {
            preview.notes.push("the settings are planned and shown once the upgrade has ended".to_owned());
        }
        self.preview_manifests(preview)?;
        let hosts = &self.wanted.inventory.hosts;
        preview.add(
            self.section("Join", self.agenda.newcomers.iter().map(|at| (*at, format!("as a {}", hosts[*at].role)))),
        );
        self.preview_timers(preview);
        self.preview_nodes(preview);
        Ok(())
    }

    pub(super) fn section(&self, title: &str, parts: impl IntoIterator<Item = (usize, String)>) -> Section {
        let mut section = Section::new(title);
        parts.into_iter().for_each(|(place, text)| section.add(self.operator.name(place), &text, &Value::Null));
        section
    }

    fn foresee_drains(&self, preview: &mut Preview) -> Result<()> {
        let moves = self.agenda.upgrades.iter().flat_map(|upgrade| &upgrade.kubelets).filter(|it| it.drains());
        let drained = std::collections::BTreeSet::from_iter(moves.map(|it| self.operator.name(it.host).to_owned()));
        if !drained.is_empty() {
            let obstacles: Obstacles = self.admin(Admin::ForeseeDrains(drained.into_iter().collect()))?;
            let Obstacles { refusals, warnings } = obstacles.accepting(&self.wanted.terms.ignored);
            preview.refusals.extend(refusals);
            preview.warnings.extend(warnings);
        }
        Ok(())
    }

    fn preview_manifests(&self, preview: &mut Preview) -> Result<()> {
        let outcome = match (self.agenda.first, self.wanted.documents.cluster.as_deref()) {
            (Some(_), Some(cluster)) => {
                let objects = self.wanted.contents.manifests.iter();
                let refusals =
                    objects.clone().filter_map(|object| manifests::other_owner(object, None, cluster)).collect();
                let changes = objects.map(|object| format!("create {}", manifests::describe(object))).collect();
                manifests::Outcome { changes, refusals, notes: Vec::new() }
            }
            _ => self.manifests(true)?,
        };
        let changes = (!outcome.changes.is_empty()).then(|| (self.lead, outcome.changes.join("\n")));
        preview.add(self.section("Install the manifests", changes));
        preview.notes.extend(outcome.notes);
        preview.refusals.extend(outcome.refusals);
        Ok(())
    }

    fn preview_nodes(&self, preview: &mut Preview) {
        let new = self.agenda.first.iter().chain(&self.agenda.newcomers).map(|at| &self.wanted.inventory.hosts[*at]);
        let of_new: Vec<_> = new.filter_map(|host| Marking::of(host, &NodeEntry::default())).collect();
        let marked = self.agenda.markings.iter().chain(&of_new).map(|it| (&it.node, it.lines().join("\n")));
        let lines = marked.chain(self.agenda.drained.iter().map(|name| (name, "uncordon".to_owned())));
        let parts = lines
            .filter(|(_, text)| !text.is_empty())
            .filter_map(|(name, text)| Some((self.operator.place_of(name)?, text)));
        preview.add(self.section("Update the Nodes", parts));
    }
}
