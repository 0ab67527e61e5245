//! The kubelet's config file and its flags.

use kubewright_catalog::Component;
use kubewright_check::kubelet_field;
use kubewright_config::Arg;
use kubewright_model::Result;
use kubewright_model::files::Files;
use kubewright_model::journal::{FileChange, Outcome, Step};
use kubewright_model::kubelet::{KUBEADM_FLAGS, PAUSE_FLAG, SOCKET_FLAG, is_in_effect};
use kubewright_model::settings::{
    self, Difference, OwnSettings, Setting, Settings, differences, flag_settings, kubelet_settings,
};
use kubewright_render::{Quirk, kubelet_flags_file, parse_kubelet_flags_file, paths};
use serde_json::Value;

use super::{FileEffect, KeptEdit, Planner, registration};
use crate::edits::rewrite;

impl Planner<'_> {
    /// The kubelet restarts only if a setting changes. An upgrade may also just move one to another file.
    pub(super) fn kubelet(&mut self, flags: &[Arg]) -> Result<Vec<Step>> {
        let (seen, node) = (self.seen, &self.target.node);
        let Some(config) = self.files.get(&Component::Kubelet).map(|wanted| wanted.content.clone()) else {
            return Ok(Vec::new());
        };
        let (upgrading, mut files) = (self.request.upgrade.is_some(), Vec::new());
        let changes = differences(&kubelet_settings(&seen.kubelet_config), &kubelet_settings(&config));
        if !changes.is_empty() {
            self.rewrites(Component::Kubelet, &changes);
        }
        if !changes.is_empty() || (upgrading && config != seen.kubelet_config) {
            let text = rewrite(seen.disk().content(paths::KUBELET_CONFIG)?.as_ref(), &config)?;
            files.push(FileChange::replacing(seen.disk(), paths::KUBELET_CONFIG, 0o644, text)?);
        }
        if upgrading && node.has_instance_config() && !seen.disk().exists(paths::KUBELET_INSTANCE_CONFIG) {
            for file in node.kubelet_files()?.into_iter().filter(|file| file.path == paths::KUBELET_INSTANCE_CONFIG) {
                files.push(FileChange::replacing(seen.disk(), &file.path, file.mode, file.text)?);
            }
        }
        let flag_changes = differences(&flag_settings(&seen.kubelet_flags), &flag_settings(flags));
        if !flag_changes.is_empty() {
            self.plan.files.push(FileEffect::new(paths::KUBELET_FLAGS, "is rewritten", &flag_changes));
            files.push(flags_file(seen.disk(), flags)?);
        }
        // An upgrade only takes away flags that the release has replaced.
        let is_read =
            |change: &Difference| !registration::FLAGS.contains(&change.setting.to_string().trim_start_matches('-'));
        let has_new_flags = !upgrading && flag_changes.iter().any(is_read);
        let unread = self.unread_settings(flags);
        if changes.is_empty() && !has_new_flags && unread.is_empty() {
            return Ok(files.into_iter().map(Step::File).collect());
        }

        if seen.kubelet_config.is_object() {
            let (old, new) =
                (self.in_effect(&seen.kubelet_config, &seen.kubelet_flags), self.in_effect(&config, flags));
            self.refuse_unsafe_kubelet(&differences(&old, &new));
            self.refuse_cut_off_by_kubelet(&differences(&old, &new), &new)?;
        }
        if !upgrading {
            self.refuse_moved_kubelet(&seen.kubelet_flags, flags);
        }
        let changed = changes.into_iter().filter_map(|change| Some((change.setting, change.to?))).chain(unread);
        // A kubelet of the old release may not know a setting that the new one brings.
        let wanted =
            changed.filter(|(setting, value)| !upgrading && self.kubelet_winner(setting, value, flags).is_none());
        self.plan.kubelet_settings = wanted.collect();
        Ok(vec![Step::Kubelet(files), Step::ReadBack(Outcome::Kubelet(self.plan.kubelet_settings.clone()))])
    }

    /// What the config gives and the file holds, if that was written after the kubelet started and is not in effect.
    fn unread_settings(&mut self, flags: &[Arg]) -> OwnSettings {
        let (seen, Some(wanted)) = (self.seen, self.files.get(&Component::Kubelet)) else { return Vec::new() };
        let is_stale =
            seen.kubelet.as_ref().is_some_and(|kubelet| !kubelet.has_read(seen.disk(), paths::KUBELET_CONFIG));
        let running = (is_stale && seen.node.is_control_plane()).then(|| seen.probes.kubelet_settings());
        let Some(Some(running)) = running else { return Vec::new() };
        let written = kubelet_settings(&seen.kubelet_config);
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
        for flag in flags.iter().chain(&self.seen.kubelet_flags_from_unit()) {
            let Some((field, _)) = kubelet_field(self.target.node.release, &flag.name) else { continue };
            let pairs = flag.value.split(',').map(|pair| pair.split_once(['=', '<'])).collect::<Option<Vec<_>>>();
            let plain = || serde_json::from_str(&flag.value).unwrap_or_else(|_| flag.value.as_str().into());
            let value = pairs.map_or_else(plain, |pairs| pairs.into_iter().collect());
            settings::set(&mut config, &Setting(field.split('.').map(str::to_owned).collect()), &value);
        }
        kubelet_settings(&config)
    }

    /// The flags that the kubelet's file is to hold. Those that no document gave were added by hand, and stay.
    pub(super) fn kubelet_flags(&mut self) -> Vec<Arg> {
        let (seen, node) = (self.seen, &self.target.node);
        let (live, recorded) = (&seen.kubelet_flags, as_parsed(&seen.record(&seen.node.name).kubelet_extra_args));
        let mut flags = live.clone();
        if !self.files.contains_key(&Component::Kubelet) {
            return flags;
        }
        let has_document = self.target.taints.is_some();
        if has_document || seen.rendered.knows_kubelet_flags {
            let wanted =
                if has_document { as_parsed(&node.node.registration.kubelet_extra_args) } else { recorded.clone() };
            let unnamed =
                |flag: &&Arg| [&recorded, &wanted].iter().all(|all| Arg::last_value(all, &flag.name).is_none());
            let kubeadms: Vec<_> = live
                .iter()
                .filter(|flag| KUBEADM_FLAGS.contains(&flag.name.as_str()))
                .filter(unnamed)
                .cloned()
                .collect();
            let [old, new] = [&recorded, &wanted].map(|extra| [kubeadms.as_slice(), extra].concat());
            flags = if self.request.drop_hand_edits { new.clone() } else { merged(&old, live, &new) };
            // The flag that kubeadm sets must not go with the user's of that name.
            let has_lost = |flag: &&Arg| {
                KUBEADM_FLAGS[..3].contains(&flag.name.as_str()) && Arg::last_value(&flags, &flag.name).is_none()
            };
            flags.extend(live.iter().filter(has_lost).cloned().collect::<Vec<_>>());
            let kept = differences(&flag_settings(&new), &flag_settings(&flags)).into_iter();
            let kept = kept.filter(|edit| !KUBEADM_FLAGS.contains(&edit.setting.to_string().trim_start_matches('-')));
            self.plan.hand_edits.extend(kept.map(|edit| KeptEdit::new(paths::KUBELET_FLAGS, &edit)));
            let (old, changes) = (flag_settings(&old), differences(&flag_settings(live), &flag_settings(&flags)));
            let is_edit =
                |change: &&Difference| change.from.is_some() && old.get(&change.setting) != change.from.as_ref();
            changes.iter().filter(is_edit).for_each(|edit| self.loses_edit(paths::KUBELET_FLAGS, edit));
        }
        if self.request.upgrade.is_some() {
            // The flags of an upgrade are the node's own, less those that the release has replaced.
            flags.retain(|flag| match flag.name.as_str() {
                SOCKET_FLAG => !node.has_instance_config(),
                PAUSE_FLAG => node.has(Quirk::PauseImageFlag),
                _ => true,
            });
        }
        flags
    }
}

/// A value may pack several flags, so what counts is what the kubelet would get.
fn as_parsed(flags: &[Arg]) -> Vec<Arg> {
    parse_kubelet_flags_file(&kubelet_flags_file(flags))
}

/// `found`, with each flag that differs from `old` to `new` as `new` has it.
fn merged(old: &[Arg], found: &[Arg], new: &[Arg]) -> Vec<Arg> {
    let values = |flags: &[Arg], name: &str| flags.iter().filter(|flag| flag.name == name).cloned().collect::<Vec<_>>();
    let is_changed = |flag: &&Arg| values(old, &flag.name) != values(new, &flag.name);
    found.iter().filter(|flag| !is_changed(flag)).chain(new.iter().filter(is_changed)).cloned().collect()
}

/// The change that gives `kubeadm-flags.env` these flags. Its other lines stay.
pub(crate) fn flags_file(disk: &dyn Files, flags: &[Arg]) -> Result<FileChange> {
    let old =
        String::from_utf8_lossy(&disk.content(paths::KUBELET_FLAGS)?.map(|it| it.0).unwrap_or_default()).into_owned();
    let assignment = kubelet_flags_file(flags);
    let variable = assignment.split('"').next().unwrap_or_default();
    let is_other = |line: &&str| {
        let name = line.split('=').next().filter(|name| name.chars().all(|it| it.is_ascii_uppercase() || it == '_'));
        line.starts_with('#') || name.is_some() && line.contains('=') && !line.starts_with(variable)
    };
    let others: String = old.lines().filter(is_other).map(|line| format!("{line}\n")).collect();
    FileChange::replacing(disk, paths::KUBELET_FLAGS, 0o644, assignment + &others)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_that_the_document_changes_are_touched() {
        let flags = |words: &str| parse_kubelet_flags_file(&format!("KUBELET_KUBEADM_ARGS=\"{words}\""));
        let (old, found) =
            (flags("--same=1 --gone=1 --new=1 --off=1"), flags("--same=hand --gone=1 --new=hand --own=1"));
        assert_eq!(merged(&old, &found, &flags("--same=1 --new=2 --off=1")), flags("--same=hand --own=1 --new=2"));
    }
}
