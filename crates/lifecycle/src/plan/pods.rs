//! Which static Pods restart: those whose manifest changes, or a file that they read only at start.

use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_host::disk;
use kubewright_render::paths;
use serde_json::Value;

use super::{FileEffect, Planner};
use crate::journal::{FileChange, PodChange, Step};
use crate::observed::{manifest_settings, minor_step};
use crate::settings::differences;
use crate::state::inputs::{self, ENCRYPTION_FLAG};
use crate::{Result, etcd};

/// The Pods that restart, in two groups that each restart together.
#[derive(Default)]
pub(super) struct Restarts {
    /// etcd and the API server.
    pub storage: Vec<PodChange>,
    pub others: Vec<PodChange>,
}

impl Planner<'_> {
    /// Adds the steps for the files that Pods read. `new_certificate` says that the API server's is replaced.
    pub(super) fn pods(&mut self, new_certificate: bool) -> Result<Restarts> {
        let (node, mut restarts) = (&self.target.installed, Restarts::default());
        if let Some(patch) = self.target.etcd_patch.as_ref().filter(|_| self.changes(Component::Etcd)) {
            let change = FileChange::replacing(&patch.path, patch.mode, patch.text.clone())?;
            self.plan.change.steps.extend((change.before != change.after).then_some(Step::File(change)));
        }
        for component in node.pod_components().into_iter().filter(|_| node.node.is_control_plane) {
            // While an API server listens without its etcd, the kubelet hangs on mirror Pods and starts nothing.
            let must_restart = component == Component::ApiServer && (new_certificate || !restarts.storage.is_empty());
            if !self.changes(component) && !must_restart {
                continue;
            }
            let (live, wanted) = (self.seen.manifests.get(&component).unwrap_or(&Value::Null), node.pod(component)?);
            let manifest = self.manifest(component, live, &wanted)?;
            let reads_anew = self.changed_inputs(component, &wanted)?;
            if manifest.before == manifest.after && !reads_anew && !must_restart {
                continue;
            }
            let one_way = component == Component::Etcd && minor_step(live, &wanted) > 0;
            if component == Component::Etcd {
                self.prepare_etcd(one_way);
            }
            let group = if matches!(component, Component::Etcd | Component::ApiServer) {
                &mut restarts.storage
            } else {
                &mut restarts.others
            };
            let limit = self.request.upgrade.as_ref().and_then(|upgrade| upgrade.waits.pod).map(|limit| limit.to_std());
            group.push(PodChange { name: component.name().to_owned(), manifest, one_way, limit });
        }
        Ok(restarts)
    }

    /// A manifest that says the same in other words stays as it is.
    fn manifest(&mut self, component: Component, live: &Value, wanted: &Value) -> Result<FileChange> {
        let file = self.target.installed.manifest(component)?;
        let mut change = FileChange::replacing(&file.path, file.mode, file.text)?;
        let changes = differences(&manifest_settings(live), &manifest_settings(wanted));
        if changes.is_empty() {
            change.after.clone_from(&change.before);
        } else if live.is_null() {
            self.plan.files.push(FileEffect::new(&file.path, "is missing or damaged, and is written anew", &[]));
        } else {
            self.refuse_unsafe_pod(component, live, wanted);
            let origins: Vec<_> = self
                .target
                .origins
                .iter()
                .filter_map(|origin| origin.pod(component).ok())
                .map(|pod| manifest_settings(&pod))
                .collect();
            self.rewrites(&file.path, &changes, &origins);
        }
        Ok(change)
    }

    /// Whether the component must restart to read a file. The steps that this adds change nothing going forwards,
    /// since the user has written the file already, but undoing them brings the last good content back.
    fn changed_inputs(&mut self, component: Component, wanted: &Value) -> Result<bool> {
        let (node, mut restarts) = (&self.target.installed, false);
        let live = inputs::of_pod(node, component, self.seen.manifests.get(&component).unwrap_or(&Value::Null));
        for input in inputs::of_pod(node, component, wanted) {
            let is_in_use = live.iter().any(|old| old.path == input.path);
            if !is_in_use || input.content.is_none() || !self.seen.has_changed(&input) {
                continue;
            }
            restarts |= !input.reloaded;
            if self.plan.files.iter().any(|file| file.path == input.path) {
                continue;
            }
            let how = if input.reloaded { "reloads by itself" } else { "reads only at start" };
            self.plan.files.push(FileEffect::new(
                &input.path,
                &format!("has new content, which {component} {how}"),
                &[],
            ));
            match inputs::last_good(&input.path) {
                Some(before) => self.plan.change.steps.push(Step::File(FileChange {
                    users: true,
                    holds_keys: input.flag == ENCRYPTION_FLAG,
                    ..FileChange::new(
                        &input.path,
                        disk::mode(&input.path)?.unwrap_or(0o600),
                        Some(before),
                        input.content,
                    )
                })),
                None => self.plan.irreversible.push(format!(
                    "kubewright has no copy of what {} held before, so it cannot bring that back if {component} fails",
                    input.path
                )),
            }
        }
        Ok(restarts)
    }

    fn prepare_etcd(&mut self, one_way: bool) {
        let seen = self.seen;
        // A member that is down already costs the quorum nothing.
        if seen.mirrors.len() > 1 && seen.container(Component::Etcd).is_some() {
            let survey = etcd::Cluster::find(&seen.api, &seen.stored.cluster)
                .and_then(|etcd| etcd.with_patience(Duration::from_secs(5)).survey());
            self.plan.refusals.extend(
                survey.and_then(|survey| survey.require_spare(&seen.node.name)).err().map(|error| error.full_message()),
            );
        }
        if one_way {
            self.plan.irreversible.push("once etcd has run at its new minor release, it stays there".to_owned());
            if self.request.upgrade.is_none() {
                let name = jiff::Timestamp::now().strftime("etcd-%Y%m%dT%H%M%SZ.db").to_string();
                self.plan.change.steps.insert(0, Step::BackUpEtcd(paths::join(etcd::BACKUPS, &name)));
            }
        }
    }
}
