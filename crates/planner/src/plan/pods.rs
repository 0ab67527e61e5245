//! Which static Pods restart: those whose manifest changes, or a file that they read only at start.

use kubewright_catalog::Component;
use kubewright_check::change::ETCD_QUORUM;
use kubewright_model::Result;
use kubewright_model::backup;
use kubewright_model::departure::FLAG;
use kubewright_model::journal::{Action, Condition, FileChange, Hold, Outcome, PodChange};
use kubewright_model::observed::minor_step;
use kubewright_model::places::BACKUPS;
use kubewright_model::settings::{differences, manifest_settings};
use kubewright_model::state::inputs::{self, ENCRYPTION_FLAG};
use kubewright_render::paths;
use serde_json::Value;

use super::{FileEffect, Planner};
use crate::departure;
use crate::desired::Part;
use crate::edits::rewrite;

impl Planner<'_> {
    /// `new_certificate` says that the API server's is replaced.
    pub(super) fn pods(&mut self, new_certificate: bool) -> Result<()> {
        let node = &self.target.installed;
        if let Some(patch) = self.target.etcd_patch.as_ref().filter(|_| self.terms.changes(Component::Etcd)) {
            let change = FileChange::replacing(self.seen.disk(), &patch.path, patch.mode, patch.text.clone())?;
            self.actions.inputs.extend((change.before != change.after).then_some(Action::File(change)));
        }
        for component in node.pod_components().into_iter().filter(|_| node.node.is_control_plane) {
            // While an API server listens without its etcd, the kubelet hangs on mirror Pods and starts nothing.
            let must_restart =
                component == Component::ApiServer && (new_certificate || !self.actions.storage.is_empty());
            if !self.terms.changes(component) && !must_restart {
                continue;
            }
            let (live, wanted) = (self.seen.local.file(component), self.content(component).clone());
            let manifest = self.manifest(component, live, &wanted)?;
            let (reads_anew, reloads) = self.changed_inputs(component, &wanted)?;
            if manifest.before == manifest.after && !reads_anew && !must_restart {
                self.actions.inputs.extend(reloads.into_iter().map(Action::ReadBack));
                continue;
            }
            self.refuse_second_manifest(component)?;
            if component == Component::Etcd {
                self.prepare_etcd(&manifest.path, minor_step(live, &wanted) > 0);
            }
            let limit = self.terms.waits.pod.map(|limit| limit.to_std());
            let mut pod = PodChange { name: component.name().to_owned(), manifest, limit };
            self.delay_departure(&mut pod)?;
            let is_storage = matches!(component, Component::Etcd | Component::ApiServer);
            let group = if is_storage { &mut self.actions.storage } else { &mut self.actions.controllers };
            group.push(pod);
        }
        Ok(())
    }

    fn delay_departure(&mut self, pod: &mut PodChange) -> Result<()> {
        if self.seen.mirrors.len() > 1 && !self.terms.as_kubeadm {
            departure::delay(pod)?;
        }
        if departure::is_first(pod) {
            self.plan.notes.push(format!(
                "{} stops without warning this once; with {FLAG} it then leaves its balancer first",
                pod.name
            ));
        }
        Ok(())
    }

    /// A manifest that says the same in other words stays as it is.
    fn manifest(&mut self, component: Component, live: &Value, wanted: &Value) -> Result<FileChange> {
        let file = self.target.installed.manifest(component)?;
        let mut change = FileChange::replacing(self.seen.disk(), &file.path, file.mode, file.text)?;
        change.after = Some(rewrite(change.before.as_ref(), wanted)?);
        let changes = differences(&manifest_settings(live), &manifest_settings(wanted));
        if changes.is_empty() {
            change.after.clone_from(&change.before);
        } else if live.is_null() {
            self.plan.files.push(FileEffect::new(&file.path, "is missing or damaged, and is written anew", &[]));
        } else {
            self.refuse_unsafe_pod(component, live, wanted);
            self.rewrites(component, &changes);
        }
        Ok(change)
    }

    /// Whether the component must restart to read a file, and which it must be seen to reload. The steps that this adds
    /// change nothing going forwards, since the user has written the file already, but undoing them brings the last
    /// good content back.
    fn changed_inputs(&mut self, component: Component, wanted: &Value) -> Result<(bool, Vec<Outcome>)> {
        let (node, mut restarts, mut reloads) = (&self.target.installed, false, Vec::new());
        let (live, run) = (
            inputs::of_pod(self.seen.disk(), node, component, self.seen.local.file(component)),
            self.seen.local.run(component),
        );
        let recorded = self.seen.published_record(&self.seen.node.name).files;
        for input in inputs::of_pod(self.seen.disk(), node, component, wanted) {
            let is_in_use = live.iter().any(|old| old.path == input.path);
            if !is_in_use || input.content.is_none() {
                continue;
            }
            let has_changed = self.seen.has_changed(&input);
            let is_unproven = !recorded.contains_key(&input.path)
                && run.as_ref().is_some_and(|run| run.predates(self.seen.disk(), &input.path));
            if input.reloaded && (has_changed || is_unproven) {
                reloads.push(Outcome::Reloaded { flag: input.flag.clone(), path: input.path.clone() });
            }
            // Somebody has restarted it since. A folder's time shows a file that was moved into it.
            let written = [input.path.clone(), paths::parent(&input.path)]
                .iter()
                .filter_map(|path| self.seen.disk().change_time(path))
                .max();
            let is_read = run.as_ref().is_some_and(|it| it.started > written) && input.flag != ENCRYPTION_FLAG;
            if !has_changed || is_read {
                continue;
            }
            restarts |= !input.reloaded;
            let is_sent = self.seen.local.incoming.new_content(self.seen.disk(), &input.path).is_some();
            if is_sent || self.plan.files.iter().any(|file| file.path == input.path) {
                continue;
            }
            let how = if input.reloaded { "reloads by itself" } else { "reads only at start" };
            self.plan.files.push(FileEffect::new(
                &input.path,
                &format!("has new content, which {component} {how}"),
                &[],
            ));
            match inputs::last_good(self.seen.disk(), &input.path) {
                Some(before) => self.actions.inputs.push(Action::File(FileChange {
                    users: true,
                    ..FileChange::new(
                        &input.path,
                        self.seen.disk().mode(&input.path)?.unwrap_or(0o600),
                        Some(before),
                        input.content,
                    )
                })),
                None => self.plan.irreversible.push(format!(
                    "kubewright has no copy of what {} held before, so {component} is tried on the new content first",
                    input.path
                )),
            }
        }
        Ok((restarts, reloads))
    }

    fn prepare_etcd(&mut self, manifest: &str, is_next_minor: bool) {
        let seen = self.seen;
        // A member that is down already costs the quorum nothing.
        if seen.mirrors.len() > 1
            && seen.local.run(Component::Etcd).is_some()
            && let Err(error) =
                self.probes.etcd_survey(&seen.stored.cluster).and_then(|it| it.require_spare(&seen.node.name))
        {
            self.plan.refuse(&ETCD_QUORUM, error.full_message());
        }
        if is_next_minor {
            self.plan.irreversible.push("once etcd has run at its new minor release, it stays there".to_owned());
            let condition = Condition::HasConvertedData(Component::Etcd.name().to_owned());
            self.holds.push(Hold { path: manifest.to_owned(), condition });
            self.back_up();
        }
    }

    pub(super) fn backup(&mut self) {
        if !self.terms.has(Part::Backup) || self.actions.pods().next().is_none() {
            return;
        }
        if self.seen.stored.cluster.etcd.external.is_some() {
            self.plan.notes.push("etcd is external, so backing it up is left to whoever runs it".to_owned());
        } else {
            self.back_up();
        }
    }

    fn back_up(&mut self) {
        let name = backup::name(&self.seen.node.name, self.seen.local.now, false);
        self.actions.backup = Some(Action::BackUpEtcd(paths::join(BACKUPS, &name)));
    }
}
