//! The flags in `kubeadm-flags.env`.

use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_model::Result;
use kubewright_model::files::Files;
use kubewright_model::journal::FileChange;
use kubewright_model::kubelet::{KUBEADM_FLAGS, PAUSE_FLAG, SOCKET_FLAG};
use kubewright_model::settings::{Difference, differences, flag_settings};
use kubewright_render::{Quirk, kubelet_flags_file, parse_kubelet_flags_file, paths};

use super::{KeptEdit, Planner};
use crate::desired::Part;

impl Planner<'_> {
    /// The flags that the kubelet's file is to hold. Those that no document gave were added by hand, and stay.
    pub(super) fn kubelet_flags(&mut self) -> Vec<Arg> {
        let (seen, node) = (self.seen, &self.target.node);
        let (live, recorded) = (&seen.local.kubelet_flags, as_parsed(&seen.record(&seen.node.name).kubelet_extra_args));
        let mut flags = live.clone();
        let (has_config, has_document) = (self.files.contains_key(&Component::Kubelet), self.target.taints.is_some());
        if has_config && (has_document || seen.rendered.knows_kubelet_flags) {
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
            flags = if self.terms.drop_hand_edits { new.clone() } else { merged(&old, live, &new) };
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
        // A new release takes away the flags that it has replaced. Kubespray and others skip `kubelet-config`, and a
        // kubelet exits on the pause image's.
        let is_retired = |flag: &Arg| match flag.name.as_str() {
            SOCKET_FLAG => has_config && node.has_instance_config(),
            PAUSE_FLAG => (has_config || self.terms.has(Part::PostUpgrade)) && !node.has(Quirk::PauseImageFlag),
            _ => false,
        };
        flags.retain(|flag| self.terms.version.is_none() || !is_retired(flag));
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
pub(super) fn flags_file(disk: &dyn Files, flags: &[Arg]) -> Result<FileChange> {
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
