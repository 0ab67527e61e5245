//! The kubelet's files, and whether it restarts for them.

use kubewright_catalog::Component;
use kubewright_check::kubelet_field;
use kubewright_config::Arg;
use kubewright_model::journal::{Action, FileChange, Outcome};
use kubewright_model::kubelet::is_in_effect;
use kubewright_model::settings::{
    self, Difference, OwnSettings, Setting, Settings, differences, flag_settings, kubelet_settings,
};
use kubewright_model::{Context, Result};
use kubewright_pki::Kubeconfig;
use kubewright_render::paths;
use serde_json::Value;

use super::kubelet_flags::flags_file;
use super::{FileEffect, Planner, registration};
use crate::desired::Part;
use crate::edits::rewrite;

impl Planner<'_> {
    /// The kubelet restarts only if a setting changes. A new release may also just move one to another file.
    pub(super) fn kubelet(&mut self, flags: &[Arg]) -> Result<()> {
        let (seen, keeps_release) = (self.seen, self.terms.version.is_none());
        let (config, old_flags) = (self.content(Component::Kubelet).clone(), &seen.local.kubelet_flags);
        let changes = differences(&kubelet_settings(&seen.local.kubelet_config), &kubelet_settings(&config));
        let mut files = self.config_files(&config, &changes)?;
        let flag_changes = differences(&flag_settings(old_flags), &flag_settings(flags));
        if !flag_changes.is_empty() {
            self.plan.files.push(FileEffect::new(paths::KUBELET_FLAGS, "is rewritten", &flag_changes));
            files.push(flags_file(seen.disk(), flags)?);
        }
        let is_read =
            |change: &Difference| !registration::FLAGS.contains(&change.setting.to_string().trim_start_matches('-'));
        let has_new_flags = keeps_release && flag_changes.iter().any(is_read);
        let (unread, kubeconfig) = (self.unread_settings(flags), self.own_api_server()?);
        let has_new_file = self.has_incoming_kubelet_file(&config, flags);
        if changes.is_empty() && !has_new_flags && !has_new_file && unread.is_empty() && kubeconfig.is_none() {
            self.actions.kubelet.extend(files.into_iter().map(Action::File));
            return Ok(());
        }

        if seen.local.kubelet_config.is_object() {
            let (old, new) = (self.in_effect(&seen.local.kubelet_config, old_flags), self.in_effect(&config, flags));
            self.refuse_unsafe_kubelet(&differences(&old, &new));
            self.refuse_cut_off_by_kubelet(&differences(&old, &new), &new)?;
        }
        // The kubelet of the old release may not know a setting that the new one brings.
        if keeps_release {
            self.refuse_moved_kubelet(old_flags, flags);
            let changed = changes.into_iter().filter_map(|change| Some((change.setting, change.to?))).chain(unread);
            let wanted = changed.filter(|(setting, value)| self.kubelet_winner(setting, value, flags).is_none());
            self.plan.kubelet_settings = wanted.collect();
        }
        files.extend(kubeconfig);
        let read_back = Action::ReadBack(Outcome::Kubelet(self.plan.kubelet_settings.clone()));
        self.actions.kubelet.extend([Action::Kubelet(files), read_back]);
        Ok(())
    }

    /// `config.yaml`, and the instance config that a new release brings.
    fn config_files(&mut self, config: &Value, changes: &[Difference]) -> Result<Vec<FileChange>> {
        let (disk, node, mut files) = (self.seen.disk(), &self.target.node, Vec::new());
        let takes_new_form = self.terms.version.is_some() && self.files.contains_key(&Component::Kubelet);
        if !changes.is_empty() {
            self.rewrites(Component::Kubelet, changes);
        }
        if !changes.is_empty() || (takes_new_form && *config != self.seen.local.kubelet_config) {
            let text = rewrite(disk.content(paths::KUBELET_CONFIG)?.as_ref(), config)?;
            files.push(FileChange::replacing(disk, paths::KUBELET_CONFIG, 0o644, text)?);
        }
        if takes_new_form && node.has_instance_config() && !disk.exists(paths::KUBELET_INSTANCE_CONFIG) {
            for file in node.kubelet_files()?.into_iter().filter(|file| file.path == paths::KUBELET_INSTANCE_CONFIG) {
                files.push(FileChange::replacing(disk, &file.path, file.mode, file.text)?);
            }
        }
        Ok(files)
    }

    /// Points a control plane's kubelet at the API server beside it. Any other server than the cluster's endpoint is
    /// the user's choice, and stays.
    fn own_api_server(&mut self) -> Result<Option<FileChange>> {
        let (node, path) = (&self.target.node, paths::KUBELET_KUBECONFIG);
        let [shared, own] = [node.cluster_endpoint(), node.local_endpoint()].map(|it| format!("https://{it}"));
        if !self.terms.has(Part::Kubeconfig) || !node.has_local_kubelet() || own == shared {
            return Ok(None);
        }
        let doing = format!("cannot update {path}");
        let mut kubeconfig = Kubeconfig::parse(self.seen.disk().bytes(path)?).context(&doing)?;
        if kubeconfig.server() != shared {
            return Ok(None);
        }
        if self.probes.server_version(&node.node.endpoint).is_none() {
            let reason = format!("since this node's API server does not answer at {own}");
            self.plan.warnings.push(format!("the kubelet stays with {shared}, {reason}"));
            return Ok(None);
        }
        kubeconfig.set_server(&own);
        let change = Difference { setting: Setting::named("server"), from: Some(shared.into()), to: Some(own.into()) };
        self.plan.files.push(FileEffect::new(path, "is rewritten", &[change]));
        FileChange::replacing(self.seen.disk(), path, 0o600, kubeconfig.to_yaml().context(doing)?).map(Some)
    }

    /// What the config gives and the file holds, if that was written after the kubelet started and is not in effect.
    fn unread_settings(&mut self, flags: &[Arg]) -> OwnSettings {
        let (seen, Some(wanted)) = (self.seen, self.files.get(&Component::Kubelet)) else { return Vec::new() };
        let is_stale = seen
            .local
            .processes
            .kubelet
            .as_ref()
            .is_some_and(|kubelet| !kubelet.has_read(seen.disk(), paths::KUBELET_CONFIG));
        let running = (is_stale && seen.node.is_control_plane()).then(|| self.probes.kubelet_settings());
        let Some(Some(running)) = running else { return Vec::new() };
        let written = kubelet_settings(&seen.local.kubelet_config);
        let is_unread = |(setting, value): &(Setting, Value)| {
            written.get(setting) == Some(value)
                && running.contains_key(setting)
                && !is_in_effect(setting, value, &running)
                && self.kubelet_winner(setting, value, flags).is_none()
        };
        let unread: OwnSettings = kubelet_settings(&wanted.rendered).into_iter().filter(is_unread).collect();
        if !unread.is_empty() {
            self.plan.files.push(FileEffect::new(
                paths::KUBELET_CONFIG,
                "has settings that the kubelet has yet to read",
                &[],
            ));
        }
        unread
    }

    /// The settings of a config file, with the flags in the place of those that they stand for.
    fn in_effect(&self, config: &Value, flags: &[Arg]) -> Settings {
        let mut config = config.clone();
        for flag in flags.iter().chain(&self.seen.local.kubelet_flags_from_unit()) {
            let Some((field, _)) = kubelet_field(self.target.node.release, &flag.name) else { continue };
            let pairs = flag.value.split(',').map(|pair| pair.split_once(['=', '<'])).collect::<Option<Vec<_>>>();
            let plain = || serde_json::from_str(&flag.value).unwrap_or_else(|_| flag.value.as_str().into());
            let value = pairs.map_or_else(plain, |pairs| pairs.into_iter().collect());
            settings::set(&mut config, &Setting(field.split('.').map(str::to_owned).collect()), &value);
        }
        kubelet_settings(&config)
    }
}
