//! One minor release: the control planes and every node's config, then the kubelets, each on a drained node.

use std::collections::HashMap;

use kubewright_model::{Error, Result};
use kubewright_planner::cluster::{Admin, Awaited, KubeletMove, Preview, Request, Upgrade};
use kubewright_planner::procedure::{FleetFacts, NodeReport, Task};

use super::{Options, Proposal};
use crate::Rolling;
use crate::removal::drain;

/// Of the workers, one in so many is drained at a time.
const DRAINED_SHARE: usize = 10;

impl Proposal<'_> {
    fn upgrade_tasks(&self, upgrade: &Upgrade) -> Result<impl Fn(usize) -> Task + Sync + use<>> {
        let (terms, lead) = (self.wanted.upgrade_terms(&upgrade.version)?, self.lead);
        let task = Task::new(None, &terms);
        Ok(move |place| if place == lead { task.clone().for_first_node(&terms) } else { task.clone() })
    }

    /// Only the first can be planned by the hosts. With `has_new_settings`, not even that is planned as it will run.
    pub(super) fn preview_upgrades(&self, has_new_settings: bool, preview: &mut Preview) -> Result<()> {
        for (step, upgrade) in self.agenda.upgrades.iter().enumerate() {
            let title = format!("Upgrade to {}", upgrade.version);
            let later = || {
                self.section(
                    &title,
                    self.agenda.members.iter().map(|at| (*at, "planned when its turn comes".to_owned())),
                )
            };
            let mut own = Preview::default();
            if step == 0 {
                let facts = Rolling::new(self.operator, self.lead, &self.upgrade_tasks(upgrade)?).check(
                    &self.agenda.members,
                    None,
                    &mut own,
                );
                Rolling::show(&facts, &title, &mut own);
            }
            if step > 0 || has_new_settings && !own.refusals.is_empty() {
                let doubts = own
                    .refusals
                    .iter()
                    .map(|it| format!("unless the new settings mend this, the upgrade will stop: {it}"));
                preview.warnings.extend(doubts);
                preview.add(later());
            } else {
                own.stages.into_iter().for_each(|stage| preview.add(stage));
                preview.refusals.extend(own.refusals);
                preview
                    .warnings
                    .extend(own.warnings.into_iter().filter(|it| !preview.warnings.contains(it)).collect::<Vec<_>>());
            }
            let line = |it: &KubeletMove| {
                let replace = format!("replace the kubelet of {} with that of {}", it.from, it.to);
                (it.host, if it.drains() { format!("drain, {replace}, and uncordon") } else { replace })
            };
            preview.add(self.section("Upgrade the kubelets", upgrade.kubelets.iter().map(line)));
        }
        Ok(())
    }

    pub(super) fn upgrade(&self, upgrade: &Upgrade, options: Options) -> Result<()> {
        self.announce(&format!("Upgrading to {}", upgrade.version))?;
        self.fetch(upgrade)?;
        let task_for = self.upgrade_tasks(upgrade)?;
        let rolling = Rolling::new(self.operator, self.lead, &task_for);
        let check = |places: &[usize]| rolling.check(places, None, &mut Preview::default());
        rolling.carry_out(&mut check(&self.agenda.members), options.batch_size, self.has_stacked_etcd)?;
        // etcd may have had to stop at a patch release on its way to the next minor one.
        let mut again = check(&self.operator.members(self.facts.iter().map(Some)));
        if has_effect(&again) {
            rolling.carry_out(&mut again, options.batch_size, self.has_stacked_etcd)?;
        }

        let is_control_plane = |it: &&KubeletMove| self.operator.hosts()[it.host].is_control_plane();
        let (control_planes, workers): (Vec<_>, Vec<_>) = upgrade.kubelets.iter().partition(is_control_plane);
        let most = if workers.iter().any(|it| it.drains()) {
            (self.agenda.members.len() / DRAINED_SHARE).max(1)
        } else {
            usize::MAX
        };
        control_planes
            .chunks(1)
            .chain(workers.chunks(options.batch_size.get().min(most)))
            .try_for_each(|it| self.replace_kubelets(it))
    }

    /// No control plane moves until every host has the images and the kubelet that it will need.
    fn fetch(&self, upgrade: &Upgrade) -> Result<()> {
        let moves: HashMap<_, _> = upgrade.kubelets.iter().map(|it| (it.host, &it.to)).collect();
        let fetched =
            self.operator.all(&self.agenda.members, "not every host could get what the upgrade needs", |place| {
                let kubelet = moves.get(&place).copied();
                let images: Vec<_> = self.image_supplies(place, &upgrade.version).collect();
                if kubelet.is_none() && images.is_empty() {
                    return Ok(());
                }
                self.send(place, images.into_iter().chain(kubelet.and_then(|it| self.kubelet_supply(place, it))))?;
                let order =
                    kubelet.map(|version| self.wanted.kubelet_order(&self.wanted.inventory.hosts[place], version));
                self.operator.ask(place, Request::Fetch(upgrade.version.clone(), order))
            });
        fetched.map(drop)
    }

    /// However it ends, the nodes take Pods again. A host whose new kubelet fails has gone back to the old one.
    fn replace_kubelets(&self, moves: &[&KubeletMove]) -> Result<()> {
        let operator = self.operator;
        operator.proceed()?;
        let name = |it: &KubeletMove| operator.name(it.host).to_owned();
        let drained: Vec<_> = moves.iter().filter(|it| it.drains()).map(|it| name(it)).collect();
        let replace = || {
            drain(operator, self.lead, &drained)?;
            let places: Vec<_> = moves.iter().map(|it| it.host).collect();
            operator.all(&places, "not every kubelet could be replaced", |place| {
                let version = moves.iter().find(|it| it.host == place).map_or(&self.agenda.version, |it| &it.to);
                operator.ask::<()>(
                    place,
                    Request::ReplaceKubelet(self.wanted.kubelet_order(&self.wanted.inventory.hosts[place], version)),
                )
            })?;
            let awaited = moves.iter().map(|it| Awaited {
                node: name(it),
                kubelet: Some(it.to.clone()),
                must_be_ready: it.was_ready,
            });
            self.admin::<Vec<String>>(Admin::Await(awaited.collect()))?;
            moves.iter().for_each(|it| operator.reporter.step(&name(it), &format!("Runs the kubelet of {}", it.to)));
            Ok::<_, Error>(())
        };
        let replaced = replace();
        replaced.and(if drained.is_empty() { Ok(()) } else { self.admin(Admin::Uncordon(drained)) })
    }
}

fn has_effect(facts: &FleetFacts) -> bool {
    facts.nodes.iter().filter_map(NodeReport::summary).any(|summary| summary.has_effect)
}
