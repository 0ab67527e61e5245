//! The kubelet's config file and its flags.

use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_host::disk;
use kubewright_render::{Quirk, kubelet_flags_file, paths};
use serde_json::json;

use super::{FileEffect, Planner};
use crate::journal::{FileChange, Step};
use crate::node::kubelet::{PAUSE_FLAG, SOCKET_FLAG};
use crate::observed::{flag_settings, kubelet_settings};
use crate::settings::differences;
use crate::{Context, Result};

/// kubeadm set these when the node joined, from what only it knew.
const KUBEADM_FLAGS: [&str; 4] = [SOCKET_FLAG, PAUSE_FLAG, "hostname-override", "register-with-taints"];

impl Planner<'_> {
    /// The kubelet restarts only if a setting changes. An upgrade may also just move one to another file.
    pub(super) fn kubelet(&mut self) -> Result<Vec<Step>> {
        let (seen, node) = (self.seen, &self.target.node);
        let has_config = seen.stored.kubelet.is_some() || self.request.documents.kubelet.is_some();
        if !self.changes(Component::Kubelet) || !has_config {
            return Ok(Vec::new());
        }
        let upgrading = self.request.upgrade.is_some();
        let mut files = Vec::new();

        let mut config = node.node_kubelet_config()?;
        if let Some(socket) = seen.kubelet_config["containerRuntimeEndpoint"]
            .as_str()
            .filter(|socket| !socket.is_empty() && !node.has_instance_config())
        {
            config["containerRuntimeEndpoint"] = json!(socket);
        }
        let changes = differences(&kubelet_settings(&seen.kubelet_config), &kubelet_settings(&config));
        if !changes.is_empty() {
            self.refuse_unsafe_kubelet(&changes);
            let origins = self.target.origins.iter().filter_map(|origin| origin.node_kubelet_config().ok());
            let origins: Vec<_> = origins.map(|config| kubelet_settings(&config)).collect();
            self.rewrites(paths::KUBELET_CONFIG, &changes, &origins);
        }
        if !changes.is_empty() || (upgrading && config != seen.kubelet_config) {
            let text = kubewright_yaml::to_yaml(&config).context("cannot write the kubelet's config")?;
            files.push(FileChange::replacing(paths::KUBELET_CONFIG, 0o644, text)?);
        }
        if upgrading && node.has_instance_config() && !disk::exists(paths::KUBELET_INSTANCE_CONFIG) {
            for file in node.kubelet_files()?.into_iter().filter(|file| file.path == paths::KUBELET_INSTANCE_CONFIG) {
                files.push(FileChange::replacing(&file.path, file.mode, file.text)?);
            }
        }
        let (flags, has_new_flags) = self.kubelet_flags()?;
        files.extend(flags);

        let restarts = !changes.is_empty() || has_new_flags;
        Ok(if restarts { vec![Step::Kubelet(files)] } else { files.into_iter().map(Step::File).collect() })
    }

    /// The file's change, and whether it is more than the loss of flags that the release has replaced.
    fn kubelet_flags(&mut self) -> Result<(Option<FileChange>, bool)> {
        let (node, live) = (&self.target.node, &self.seen.kubelet_flags);
        let mut flags = live.clone();
        if self.target.has_node_document {
            let extra = &node.node.registration.kubelet_extra_args;
            flags.retain(|flag| {
                KUBEADM_FLAGS.contains(&flag.name.as_str()) && Arg::last_value(extra, &flag.name).is_none()
            });
            flags.extend(extra.iter().cloned());
            // A value may pack several flags, so compare what the kubelet would get.
            flags = kubewright_render::parse_kubelet_flags_file(&kubelet_flags_file(&flags));
        }
        let has_new_flags = flag_settings(&flags) != flag_settings(live);
        if self.request.upgrade.is_some() {
            flags.retain(|flag| match flag.name.as_str() {
                SOCKET_FLAG => !node.has_instance_config(),
                PAUSE_FLAG => node.has(Quirk::PauseImageFlag),
                _ => true,
            });
        }
        let changes = differences(&flag_settings(live), &flag_settings(&flags));
        if changes.is_empty() {
            return Ok((None, false));
        }
        self.plan.files.push(FileEffect::new(paths::KUBELET_FLAGS, "is rewritten", &changes));
        if has_new_flags {
            let recorded = self.seen.record(&self.seen.node.name).kubelet_extra_args;
            let is_configured =
                |name: &str| KUBEADM_FLAGS.contains(&name) || Arg::last_value(&recorded, name).is_some();
            let lost = changes.iter().filter(|change| {
                change.to.is_none() && !is_configured(change.setting.to_string().trim_start_matches('-'))
            });
            self.plan.warnings.extend(lost.map(|change| {
                format!("{} loses {}, which kubeletExtraArgs does not have", paths::KUBELET_FLAGS, change.setting)
            }));
        }
        Ok((Some(FileChange::replacing(paths::KUBELET_FLAGS, 0o644, kubelet_flags_file(&flags))?), has_new_flags))
    }
}
