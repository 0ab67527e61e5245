//! CoreDNS and kube-proxy follow the stored config, and a new release once every control plane has it.

use kubewright_catalog::Version;
use kubewright_check::change::ADDON_WOULD_FAIL;
use kubewright_config::Kind;
use kubewright_model::Result;
use kubewright_model::journal::{Action, ObjectChange};

use super::{Plan, Planner};
use crate::addons::{self, Addon, Survey};
use crate::desired::Part;
use crate::versions;

const ADDONS_WAIT: &str = "The addons wait for the last control plane";

impl Plan {
    /// As one of several that are shown together, and whose order is not this node's to know.
    pub fn among_peers(&mut self, is_first: bool) {
        self.notes
            .iter_mut()
            .filter(|note| note.starts_with(ADDONS_WAIT))
            .for_each(|note| note.truncate(ADDONS_WAIT.len()));
        // The other control planes are being seen, so what their records say is no news.
        self.disagreeing.clear();
        if !is_first {
            self.settings.clear();
        }
    }
}

impl Planner<'_> {
    pub(super) fn addons(&mut self) -> Result<()> {
        let parts = [(Part::CoreDns, Addon::CoreDns), (Part::KubeProxy, Addon::KubeProxy)];
        let chosen: Vec<_> = parts.into_iter().filter(|(part, _)| self.terms.has(*part)).map(|(_, it)| it).collect();
        match &self.terms.version {
            _ if chosen.is_empty() || !self.seen.node.is_control_plane() => Ok(()),
            Some(version) => self.upgrade_addons(&chosen, version),
            None if self.target.reaches_cluster => chosen.into_iter().try_for_each(|addon| self.follow_config(addon)),
            None => Ok(()),
        }
    }

    fn follow_config(&mut self, addon: Addon) -> Result<()> {
        let (stored, shared, plan) = (&self.target.stored, &self.target.shared, &mut self.plan);
        match (addon.is_disabled(&stored.cluster), addon.is_disabled(&shared.cluster)) {
            (false, true) => plan.notes.push(format!("{addon} goes on running, but is left alone from now on")),
            (true, false) => {
                plan.warnings.push(format!("apply never installs {addon}; `init phase addon {}` does", addon.name()));
            }
            _ => {}
        }
        if addon.objects(stored)? == addon.objects(shared)? {
            return Ok(());
        }
        let outcome = addons::plan(self.probes.objects(), addon, stored, shared)?;
        if addon == Addon::KubeProxy && !outcome.is_ours {
            plan.settings.retain(|setting| setting.document != Kind::KubeProxy.name());
        }
        if outcome.is_ours { &mut plan.notes } else { &mut plan.warnings }.extend(outcome.notes);
        plan.warnings.extend(outcome.warnings);
        outcome.refusals.into_iter().for_each(|refusal| plan.refuse(&ADDON_WOULD_FAIL, refusal));
        self.actions.objects.extend(outcome.changes.into_iter().map(Action::Object));
        Ok(())
    }

    /// What would stop CoreDNS is a preflight check, which the first control plane has run.
    fn upgrade_addons(&mut self, chosen: &[Addon], version: &Version) -> Result<()> {
        let seen = self.seen;
        // kube-proxy may not be newer than any API server.
        let mut behind = versions::api_servers(seen, self.probes);
        let upgrades_now = |node: &str| node == seen.node.name && self.terms.has(Part::ControlPlane);
        behind.retain(|node, own| !versions::is_same(own, version) && !upgrades_now(node));
        if !behind.is_empty() {
            let nodes = behind.into_keys().collect::<Vec<_>>().join(", ");
            self.plan.notes.push(format!("{ADDONS_WAIT}; still to upgrade: {nodes}"));
            return Ok(());
        }
        let shared = seen.patched()?;
        let (previous, mut next) = (shared.at_version(&seen.own_version()), shared.at_version(version));
        next.patches = self.target.node.patches.clone();
        for &addon in chosen {
            let (installed, mut wanted) = (addon.objects(&previous)?, addon.objects(&next)?);
            let survey = Survey::read(self.probes.objects(), addon, &wanted)?;
            if !self.terms.drop_hand_edits {
                survey.keep_repository(&installed, &mut wanted);
            }
            let outcome = survey.upgrade(&next.cluster, &installed, &wanted);
            self.plan.notes.extend(outcome.notes);
            self.plan.warnings.extend(outcome.warnings);
            let unawaited = |change| Action::Object(ObjectChange { awaits_pods: false, ..change });
            self.actions.objects.extend(outcome.changes.into_iter().map(unawaited));
        }
        self.plan.tries_addons = true;
        Ok(())
    }
}
