//! What changes in the cluster: the stored config and the addons.

use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_model::Result;
use kubewright_model::journal::{ObjectChange, Step};
use kubewright_model::settings::compare;
use kubewright_model::state::{History, history};
use kubewright_render::Tokens;
use kubewright_render::objects::HASH_ANNOTATION;
use serde_json::{Value, json};

use super::Planner;
use crate::addons::{self, Addon};

impl Planner<'_> {
    pub(super) fn stored_config(&mut self) -> Result<()> {
        let (stored, shared) = (&self.target.stored, &self.target.shared);
        if !self.target.reaches_cluster || self.request.upgrade.as_ref().is_some_and(|upgrade| !upgrade.upload_config) {
            return Ok(());
        }
        let mut changes = Vec::new();
        let (old, new) = (json!(stored.cluster.value), json!(shared.cluster.value));
        // What only waits for the other control planes is not for one that joins.
        let history = self.seen.history_of(Component::ApiServer);
        let tokens =
            if self.plan.awaits_peers { Tokens { signer: None, ..self.tokens.clone() } } else { self.tokens.clone() };
        if !compare(&old, &new).is_empty() || tokens != history.tokens {
            changes.extend(self.config_map(history, &shared.kubeadm_config_objects()?, [&old, &new], &tokens));
        }
        let (old, new) = (stored.kubelet_config(), shared.kubelet_config());
        if shared.kubelet.is_some() && (stored.kubelet.is_none() || !compare(&old, &new).is_empty()) {
            let history = self.seen.history_of(Component::Kubelet);
            changes.extend(self.config_map(
                history,
                &shared.kubelet_config_objects()?,
                [&old, &new],
                &Tokens::default(),
            ));
        }
        changes.extend(self.seen.state.previous_removal().filter(|_| changes.len() == 2));
        self.plan.change.steps.extend(changes.into_iter().map(Step::Object));
        Ok(())
    }

    /// Only the document's key is touched, its history, and the annotation that tells kubeadm whether a user wrote it.
    fn config_map(
        &self,
        history: &History,
        objects: &[Value],
        [old, new]: [&Value; 2],
        tokens: &Tokens,
    ) -> Option<ObjectChange> {
        let (wanted, live, key) = (objects.first()?, &history.config_map, history.place.key);
        let mut after = wanted.clone();
        if live.is_null() {
            return Some(ObjectChange::new(None, Some(after)));
        }
        let mut before = wanted.clone();
        before["data"][key] = live["data"][key].clone();
        let ours = [HASH_ANNOTATION, history::ANNOTATION].into_iter();
        before["metadata"]["annotations"] =
            ours.filter_map(|name| Some((name, live["metadata"]["annotations"].get(name)?.clone()))).collect();
        if self.request.documents.kubelet.is_none() && kubewright_render::objects::is_generated(live) {
            kubewright_render::objects::mark_generated(&mut after);
        }
        let text = wanted["data"][key].as_str().unwrap_or_default();
        after["metadata"]["annotations"][history::ANNOTATION] =
            history.after(old, new, text, tokens, self.seen.probes.now()).into();
        Some(ObjectChange::new(Some(before), Some(after)))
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
                let outcome = addons::plan(self.seen.objects(), addon, stored, shared)?;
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
