//! What changes in the cluster: rights, and the stored config.

use kubewright_catalog::Component;
use kubewright_model::journal::{Action, ObjectChange};
use kubewright_model::settings::compare;
use kubewright_model::state::{History, history};
use kubewright_model::{Context, Result};
use kubewright_render::Tokens;
use kubewright_render::objects::{HASH_ANNOTATION, rbac};
use serde_json::{Value, json};

use super::Planner;
use crate::desired::Part;

impl Planner<'_> {
    /// Those that a newer release brings. One that exists stays as it is.
    pub(super) fn rights(&mut self) -> Result<()> {
        let mut rights = Vec::new();
        if self.terms.has(Part::BootstrapToken) {
            rights.extend(rbac::bootstrap_tokens().into_iter().chain(rbac::cluster_info()));
        }
        rights.extend((self.terms.has(Part::Rights) && self.seen.node.is_control_plane()).then(rbac::kubelet_client));
        for object in rights {
            if self.probes.objects().counterpart(&object).context("cannot read the cluster's roles")?.is_none() {
                self.actions.rights.push(Action::Object(ObjectChange::new(None, Some(object))));
            }
        }
        Ok(())
    }

    pub(super) fn stored_config(&mut self) -> Result<()> {
        let (stored, shared) = (&self.target.stored, &self.target.shared);
        if !self.target.reaches_cluster {
            return Ok(());
        }
        let mut changes = Vec::new();
        let (old, new) = (json!(stored.cluster.value), json!(shared.cluster.value));
        // What only waits for the other control planes is not for one that joins.
        let history = self.seen.history_of(Component::ApiServer);
        let tokens =
            if self.plan.awaits_peers { Tokens { signer: None, ..self.tokens.clone() } } else { self.tokens.clone() };
        if self.terms.has(Part::UploadCluster) && (!compare(&old, &new).is_empty() || tokens != history.tokens) {
            changes.extend(self.config_map(history, &shared.kubeadm_config_objects()?, [&old, &new], &tokens));
        }
        let (old, new) = (stored.kubelet_config(), shared.kubelet_config());
        let differs = stored.kubelet.is_none() || !compare(&old, &new).is_empty();
        if self.terms.has(Part::UploadKubelet) && shared.kubelet.is_some() && differs {
            let history = self.seen.history_of(Component::Kubelet);
            changes.extend(self.config_map(
                history,
                &shared.kubelet_config_objects()?,
                [&old, &new],
                &Tokens::default(),
            ));
        }
        changes.extend(self.seen.state.previous_removal().filter(|_| changes.len() == 2));
        self.actions.objects.extend(changes.into_iter().map(Action::Object));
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
        if self.documents.kubelet.is_none() && kubewright_render::objects::is_generated(live) {
            kubewright_render::objects::mark_generated(&mut after);
        }
        let text = wanted["data"][key].as_str().unwrap_or_default();
        after["metadata"]["annotations"][history::ANNOTATION] =
            history.after(old, new, text, tokens, self.seen.local.now).into();
        Some(ObjectChange::new(Some(before), Some(after)))
    }
}
