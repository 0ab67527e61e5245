//! What changes in the cluster: the stored config and the addons.

use kubewright_config::Kind;
use kubewright_render::objects::HASH_ANNOTATION;
use serde_json::{Value, json};

use super::Planner;
use crate::addons::{self, Addon};
use crate::journal::{ObjectChange, Step};
use crate::settings::compare;
use crate::state::Previous;
use crate::stored::Place;
use crate::{Context, Result};

impl Planner<'_> {
    pub(super) fn stored_config(&mut self) -> Result<()> {
        let (stored, shared) = (&self.target.stored, &self.target.shared);
        if !self.target.reaches_cluster || self.request.upgrade.as_ref().is_some_and(|upgrade| !upgrade.upload_config) {
            return Ok(());
        }
        let previous = Previous { cluster: json!(stored.cluster.value), kubelet: stored.kubelet.clone() };
        let mut changes = Vec::new();
        if !compare(&previous.cluster, &json!(shared.cluster.value)).is_empty() {
            changes.extend(self.config_map(Place::CLUSTER, &shared.kubeadm_config_objects()?)?);
        }
        if shared.kubelet.is_some()
            && (stored.kubelet.is_none() || !compare(&stored.kubelet_config(), &shared.kubelet_config()).is_empty())
        {
            changes.extend(self.config_map(Place::KUBELET, &shared.kubelet_config_objects()?)?);
        }
        if !changes.is_empty() && self.seen.nodes.len() > 1 {
            changes.push(self.seen.state.previous_change(&previous));
        }
        self.plan.change.steps.extend(changes.into_iter().map(Step::Object));
        Ok(())
    }

    /// Only the document's key is touched, and the annotation that tells kubeadm whether a user wrote it.
    fn config_map(&self, place: Place, objects: &[Value]) -> Result<Option<ObjectChange>> {
        let Some(wanted) = objects.first() else { return Ok(None) };
        let live = place.get(&self.seen.api).context(format!("cannot read the ConfigMap {}", place.config_map))?;
        let mut after = wanted.clone();
        let before = live.map(|live| {
            let mut before = wanted.clone();
            before["data"][place.key] = live["data"][place.key].clone();
            if let Some(hash) = live["metadata"]["annotations"].get(HASH_ANNOTATION) {
                before["metadata"]["annotations"] = json!({HASH_ANNOTATION: hash});
                if self.request.documents.kubelet.is_none() && kubewright_render::objects::is_generated(&live) {
                    kubewright_render::objects::mark_generated(&mut after);
                }
            }
            before
        });
        Ok(Some(ObjectChange::new(before, Some(after))))
    }

    pub(super) fn addons(&mut self) -> Result<()> {
        let (stored, shared) = (&self.target.stored, &self.target.shared);
        if !self.target.reaches_cluster || self.request.upgrade.is_some() {
            return Ok(());
        }
        for addon in Addon::ALL {
            match (addon.is_disabled(&stored.cluster), addon.is_disabled(&shared.cluster)) {
                (false, true) => {
                    self.plan.notes.push(format!("{addon} goes on running, but is left alone from now on"))
                }
                (true, false) => self
                    .plan
                    .warnings
                    .push(format!("apply never installs {addon}; `init phase addon {}` does", addon.name())),
                _ => {}
            }
            if addon.objects(stored)? != addon.objects(shared)? {
                let outcome = addons::plan(&self.seen.api, addon, stored, shared)?;
                if addon == Addon::KubeProxy && !outcome.is_ours {
                    self.plan.settings.retain(|setting| setting.document != Kind::KubeProxy.name());
                }
                if outcome.is_ours { &mut self.plan.notes } else { &mut self.plan.warnings }.extend(outcome.notes);
                self.plan.warnings.extend(outcome.warnings);
                self.plan.refusals.extend(outcome.refusals);
                self.plan.change.steps.extend(outcome.changes.into_iter().map(Step::Object));
            }
        }
        Ok(())
    }
}
