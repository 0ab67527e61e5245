//! A node's patches folder: finding the one that stock kubeadm was given, and following edits of it.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use kubewright_catalog::Release;
use kubewright_finding::Span;
use kubewright_host::disk;
use kubewright_render::{ETCD_MOUNTS_PATCH, Patches, Renderer, paths};
use kubewright_yaml::Node;
use serde_json::Value;

use super::{Origins, components, render, settings_of};
use crate::Result;
use crate::node::identity::read_patches;
use crate::observed::Observed;
use crate::settings::differences;

/// Where people and tools keep a folder of patches.
const HOMES: [&str; 7] = [paths::KUBERNETES_DIR, "/etc/kubeadm", "/etc", "/root", "/opt", "/kind", "/run/kubeadm"];

/// The first folder, of `hints` and the usual places, whose patches all show in this node's files.
pub fn recognise_patches(seen: &Observed, hints: &[&str]) -> Result<Option<Patches>> {
    let inside = |home| {
        disk::list(home).unwrap_or_default().into_iter().filter_map(|path| path.into_os_string().into_string().ok())
    };
    // A folder of copied manifests would fit too, and would hold every Pod at its release from then on.
    let usual = HOMES.into_iter().flat_map(inside).filter(|path| paths::file_name(path).contains("patch"));
    let usual = usual.filter(|path| std::fs::metadata(path).is_ok_and(|it| it.is_dir() && it.uid() == 0));
    let folders = hints.iter().map(|hint| (*hint).to_owned()).filter(|hint| !hint.is_empty()).chain(usual);
    let mut candidates = folders
        .filter_map(|folder| read_patches(&folder, &Span::unwritten(&folder), seen.stored.release).ok())
        .filter(|patches| !patches.files.is_empty())
        .peekable();
    if candidates.peek().is_none() {
        return Ok(None);
    }
    let origins = Origins::new(seen, &seen.record(&seen.node.name))?;
    Ok(candidates.find(|patches| origins.all().any(|config| shows(seen, config, patches))))
}

/// Whether the patches change something, and the node's files hold every one of those changes.
fn shows(seen: &Observed, config: &Renderer<'_>, patches: &Patches) -> bool {
    let (patched, mut has_effect) = (Renderer { patches: patches.clone(), ..config.clone() }, false);
    let all_show = components(config).into_iter().all(|component| {
        let (Ok(plain), Ok(patched)) = (render(config, component), render(&patched, component)) else { return false };
        let effects = differences(&settings_of(component, &plain), &settings_of(component, &patched));
        let found = settings_of(component, seen.file(component));
        has_effect |= !effects.is_empty();
        effects.iter().all(|effect| found.get(&effect.setting) == effect.to.as_ref())
    });
    all_show && has_effect
}

/// What the folder of `recorded` holds now. Patches outlive a folder that has gone.
pub fn current_patches(recorded: &Patches, release: Release) -> Result<Patches> {
    let folder = recorded.folder.as_str();
    // Once a folder under /tmp has gone, anybody can make one of its name.
    let is_shared = |path: &std::path::Path| std::fs::metadata(path).is_ok_and(|it| it.mode() & 0o002 != 0);
    let is_open = |path: &std::path::Path| {
        path.parent().is_some_and(is_shared) && std::fs::symlink_metadata(path).is_ok_and(|it| it.uid() != 0)
    };
    if folder.is_empty() || disk::mode(folder)?.is_none() || std::path::Path::new(folder).ancestors().any(is_open) {
        return Ok(recorded.clone());
    }
    read_patches(folder, &Span::unwritten(folder), release)
}

/// Each patch that is "new", "edited" or "gone", by its path. A comment is no edit, and kubewright's own does not count.
pub fn patch_changes(old: &Patches, new: &Patches) -> Vec<(String, &'static str)> {
    let content = |patches: &Patches| -> BTreeMap<String, Vec<Value>> {
        let files = patches.files.iter().filter(|file| paths::file_name(file.source.name()) != ETCD_MOUNTS_PATCH);
        files
            .map(|file| (file.source.name().to_owned(), file.documents().iter().map(Node::to_json).collect()))
            .collect()
    };
    let (old, new) = (content(old), content(new));
    let gone = old.keys().filter(|path| !new.contains_key(*path)).map(|path| (path.clone(), "gone"));
    let others = new.iter().filter(|(path, content)| old.get(*path) != Some(content));
    gone.chain(others.map(|(path, _)| (path.clone(), if old.contains_key(path) { "edited" } else { "new" }))).collect()
}
