//! What each file is to hold: its new rendering, with the hand edits that the change does not concern.

use kubewright_catalog::Component;
use kubewright_check::change::SECOND_MANIFEST;
use kubewright_model::Result;
use kubewright_model::component::{components, path_of, render, settings_of};
use kubewright_model::settings::{Difference, differences};
use kubewright_render::{Renderer, paths};
use serde_json::Value;

use super::{FileEffect, KeptEdit, Planner};
use crate::edits::{self, Sides};

/// One file of the node, as it is to be.
pub(super) struct Wanted {
    /// With no hand edit.
    pub rendered: Value,
    pub content: Value,
    origins: Vec<Value>,
}

impl Planner<'_> {
    /// Works out [`Planner::files`], for the components that take part in the change.
    pub(super) fn merge_files(&mut self) -> Result<()> {
        let has_kubelet_config = self.seen.stored.kubelet.is_some() || self.documents.kubelet.is_some();
        for component in components(&self.target.installed) {
            if !self.terms.changes(component) || (component == Component::Kubelet && !has_kubelet_config) {
                continue;
            }
            let mut wanted = self.merge(component)?;
            if component == Component::ApiServer {
                self.tokens = self.keep_tokens_valid(&wanted.content);
                [&mut wanted.rendered, &mut wanted.content].into_iter().for_each(|pod| self.tokens.apply(pod));
            }
            let kept = differences(&settings_of(component, &wanted.rendered), &settings_of(component, &wanted.content));
            self.plan.hand_edits.extend(kept.iter().map(|edit| KeptEdit::new(&path_of(component), edit)));
            self.files.insert(component, wanted);
        }
        Ok(())
    }

    fn merge(&self, component: Component) -> Result<Wanted> {
        let (node, found) = (&self.target.installed, self.seen.local.file(component));
        let origins = edits::of_file(self.seen, &self.target.origins, component, self.terms.as_kubeadm);
        let mut rendered = render(node, component)?;
        if let Some(socket) =
            found.get("containerRuntimeEndpoint").filter(|it| *it != "" && !node.has_instance_config())
        {
            rendered["containerRuntimeEndpoint"] = socket.clone();
        }
        if self.terms.drop_hand_edits || !found.is_object() {
            return Ok(Wanted { content: rendered.clone(), rendered, origins });
        }
        let running = &self.target.origins.stored;
        let unmoved = Renderer { release: running.release, ..node.at_version(&running.version) };
        // Patches that were written for the new release may not fit the old.
        let unmoved = self.terms.version.as_ref().and_then(|_| render(&unmoved, component).ok());
        let unmoved = unmoved.unwrap_or_else(|| rendered.clone());
        let sides = Sides { origins, found: found.clone(), wanted: rendered, unmoved };
        Ok(Wanted { content: sides.merged(), rendered: sides.wanted, origins: sides.origins })
    }

    /// What the component's file will hold, whether or not it takes part.
    pub(super) fn content(&self, component: Component) -> &Value {
        self.files.get(&component).map_or(self.seen.local.file(component), |wanted| &wanted.content)
    }

    /// Notes how a component's file changes, and warns of each hand edit that goes.
    pub(super) fn rewrites(&mut self, component: Component, changes: &[Difference]) {
        let origins = self.files.get(&component).into_iter().flat_map(|wanted| &wanted.origins);
        let origins: Vec<_> = origins.map(|origin| settings_of(component, origin)).collect();
        let is_edit = |change: &&Difference| origins.iter().all(|it| it.get(&change.setting) != change.from.as_ref());
        let path = path_of(component);
        changes.iter().filter(is_edit).for_each(|edit| self.loses_edit(&path, edit));
        self.plan.files.push(FileEffect::new(&path, "is rewritten", changes));
    }

    pub(super) fn loses_edit(&mut self, path: &str, edit: &Difference) {
        let reason = if self.terms.drop_hand_edits {
            "as --drop-hand-edits asks"
        } else {
            "since the config changes that setting"
        };
        self.plan.warnings.push(format!("a hand edit of {path} will be lost ({edit}), {reason}"));
    }

    /// The kubelet takes every file in the folder, and of two for one Pod it may run either.
    pub(super) fn refuse_second_manifest(&mut self, component: Component) -> Result<()> {
        let disk = self.seen.disk();
        for path in disk.children(paths::MANIFESTS_DIR)? {
            let is_other = path != path_of(component) && !paths::file_name(&path).starts_with('.');
            let pod = disk.yaml_or_null(&path).unwrap_or_default();
            if is_other && pod["metadata"]["name"] == component.name() {
                self.plan.refuse(&SECOND_MANIFEST, format!(
                    "{path} is a second manifest of {component}, and the kubelet may run that one; move it out of the folder"
                ));
            }
        }
        Ok(())
    }
}
