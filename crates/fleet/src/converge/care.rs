//! The stages of `apply` that are procedures of their own: members that return, the endpoint's move, and the timers.

use jiff::Timestamp;
use kubewright_model::Result;
use kubewright_model::timers::Timers;
use kubewright_planner::cluster::{ClusterFacts, Preview, Refusal, Request, describe_timers, wanted_timers};
use kubewright_planner::rehearsal::Rehearsal;
use kubewright_planner::rotation::Wish;

use super::{Options, Proposal, Reached};
use crate::rotation;

impl Proposal<'_> {
    /// Nothing else can be planned on a control plane whose etcd does not run.
    pub(super) fn preview_strays(&self, preview: &mut Preview) {
        let each =
            self.strays.places.iter().map(|place| (*place, "set its old data aside, and join as a learner".to_owned()));
        preview.add(self.section("Become members of etcd again", each));
        preview.notes.push("the rest is planned and shown once they are members".to_owned());
    }

    pub(super) fn take_strays_back(self, options: Options) -> Result<Reached> {
        self.strays.rejoin(self.operator)?;
        let rest = Self::new(self.operator, self.wanted, true)?;
        rest.agree_to_more(&rest.preview, options)?;
        rest.carry_out(options)
    }

    pub(super) fn preview_move(&mut self, cluster: &ClusterFacts, preview: &mut Preview) {
        let file = self.wanted.documents.cluster.as_deref();
        self.endpoint = file.and_then(|file| Wish::to_move(file, &cluster.stored_endpoint, cluster.is_moving));
        let Some(wish) = &self.endpoint else { return };
        let strangers = cluster.nodes.iter().map(|it| &it.name).filter(|name| self.operator.place_of(name).is_none());
        let foreseen = rotation::require_covered(strangers.collect())
            .and_then(|()| rotation::foresee_move(self.operator, self.lead, &self.agenda.members, wish));
        match foreseen {
            Ok(text) => {
                preview.add(self.section("Move the endpoint", self.agenda.members.iter().map(|at| (*at, text.clone()))))
            }
            Err(error) => preview.refusals.push(Refusal { rule: None, message: error.with_details() }),
        }
    }

    pub(super) fn move_endpoint(&self, Options { batch_size, .. }: Options) -> Result<()> {
        let skips_rehearsal = self.wanted.terms.rehearsal == Rehearsal::Never;
        let options = rotation::Options {
            confirmed: true,
            abandons: false,
            forces: false,
            skips_rehearsal,
            batch_size,
            now: Timestamp::now(),
        };
        self.endpoint.iter().try_for_each(|wish| rotation::move_endpoint(self.operator, wish, options))
    }

    /// Those of each control plane that lacks them. A new one gets the lead's.
    fn new_timers(&self) -> Vec<(usize, Timers)> {
        let of = |place: usize| {
            let model = if self.facts[place].member().is_some() { place } else { self.lead };
            (place, wanted_timers(&self.wanted.inventory, &self.facts[model].timers))
        };
        let all = self.operator.control_planes().iter().copied().map(of);
        all.filter(|(place, timers)| *timers != self.facts[*place].timers).collect()
    }

    pub(super) fn preview_timers(&self, preview: &mut Preview) {
        preview.add(
            self.section("Set the timers", self.new_timers().iter().map(|(place, it)| (*place, describe_timers(it)))),
        );
    }

    pub(super) fn set_timers(&self) -> Result<()> {
        self.new_timers().into_iter().try_for_each(|(place, timers)| {
            let set = self
                .operator
                .install(place)
                .and_then(|()| self.operator.ask(place, Request::Timers { timers, dry_run: false }));
            set.map_err(|fault| self.operator.failure(place, &fault))
        })
    }
}
