//! Bare hosts become nodes.

use kubewright_model::parallel::at_once;
use kubewright_model::{Context, Result};
use kubewright_planner::cluster::{Admin, Arrival, Invitation, Preview, Refusal, Request, Section};
use kubewright_planner::words::listed;
use serde_json::Value;

use super::{Proposal, Settings};
use crate::rolling::Warnings;

/// So many join on one token, well within its life.
const HOSTS_PER_INVITATION: usize = 200;
const FAILED: &str = "not every host could join";

impl Proposal<'_> {
    fn all_new(&self) -> Vec<usize> {
        self.agenda.first.iter().chain(&self.agenda.newcomers).copied().collect()
    }

    fn arrival(&self, place: usize) -> Box<Arrival> {
        let (host, version) = (&self.wanted.inventory.hosts[place], self.agenda.version.clone());
        let of_lead = if let Settings::Planned(facts) = &self.settings {
            facts.nodes.first().and_then(|it| it.summary())
        } else {
            None
        };
        let lent = of_lead.into_iter().flat_map(|summary| summary.referenced.keys().cloned()).collect();
        let (task, spec, kubelet) =
            (self.wanted.shared(), self.wanted.spec(host), self.wanted.kubelet_order(host, &version));
        let lent = if matches!(self.settings, Settings::AfterUpgrade) { None } else { Some(lent) };
        let (is_first, has_peers) = (self.agenda.first == Some(place), self.operator.control_planes().len() > 1);
        Box::new(Arrival { task, spec, version, kubelet, is_first, has_peers, lent })
    }

    pub(super) fn examine_newcomers(&self, preview: &mut Preview) {
        let (operator, places, warnings) = (self.operator, self.all_new(), Warnings::default());
        let answers = operator.each(&places, |place| {
            let listener = |activity: kubewright_model::Activity<'_>| warnings.hear(operator.name(place), activity);
            operator.ask_with::<Vec<String>>(place, Request::Examine(self.arrival(place)), None, &listener)
        });
        warnings.tell(preview);
        let (mut section, mut faults) = (Section::new("Prepare the new hosts"), Section::default());
        for (place, answer) in places.into_iter().zip(answers) {
            match answer {
                Ok(mut lines) => {
                    lines.extend(
                        self.supplies_of_newcomer(place).iter().map(|it| format!("send {}", it.path.display())),
                    );
                    lines.extend(operator.lacking(place).map(|name| format!("install this program, as {name}")));
                    if !lines.is_empty() {
                        section.add(operator.name(place), &lines.join("\n"), &Value::Null);
                    }
                }
                Err(fault) => faults.add(operator.name(place), fault.reason(), &Value::Null),
            }
        }
        preview.add(section);
        preview.refusals.extend(faults.lines().map(|message| Refusal { rule: None, message }));
    }

    pub(crate) fn prepare_newcomers(&self) -> Result<()> {
        let (operator, places) = (self.operator, self.all_new());
        if !places.is_empty() {
            self.announce(&format!("Preparing {}", listed(places.iter().map(|place| operator.name(*place)))))?;
        }
        let prepared = operator.all(&places, "not every new host could be prepared", |place| {
            operator.install(place)?;
            self.send(place, self.supplies_of_newcomer(place))?;
            operator.ask::<()>(place, Request::Prepare(self.arrival(place)))
        });
        prepared.map(drop)
    }

    pub(super) fn start_cluster(&self) -> Result<()> {
        let Some(first) = self.agenda.first else { return Ok(()) };
        self.announce(&format!("Starting the cluster on {}", self.operator.name(first)))?;
        self.operator
            .ask(first, Request::Init(self.arrival(first)))
            .map_err(|fault| self.operator.failure(first, &fault))
    }

    pub(super) fn join_newcomers(&self) -> Result<()> {
        for places in self.agenda.newcomers.chunks(HOSTS_PER_INVITATION) {
            self.announce(&format!("Joining {}", listed(places.iter().map(|place| self.operator.name(*place)))))?;
            let is_control_plane = |place: &usize| self.operator.hosts()[*place].is_control_plane();
            let (control_planes, workers): (Vec<_>, Vec<_>) = places.iter().copied().partition(is_control_plane);
            let invitation: Invitation = self.admin(Admin::Invite { control_planes: !control_planes.is_empty() })?;
            let joined = self.join(&control_planes, &workers, &invitation);
            let token_id = invitation.token.expose().split('.').next().context("the token has no id")?.to_owned();
            joined.and(self.admin::<()>(Admin::Revoke { token_id, control_planes: !control_planes.is_empty() }))?;
        }
        Ok(())
    }

    /// etcd takes one new member at a time, and each control plane's `join` waits for its turn there. Workers need a
    /// working endpoint, which may be one of the control planes that have yet to join.
    fn join(&self, control_planes: &[usize], workers: &[usize], invitation: &Invitation) -> Result<()> {
        let groups = [(control_planes, invitation.clone()), (workers, invitation.for_workers())];
        let join = |(places, invitation): &(&[usize], Invitation)| {
            let one = |place| self.operator.ask::<()>(place, Request::Join(self.arrival(place), invitation.clone()));
            self.operator.all(places, FAILED, one).map(drop)
        };
        if self.is_cut_off { groups.iter().try_for_each(join) } else { at_once(&groups, join).into_iter().collect() }
    }
}
