//! A node's patches folder: finding the one that stock kubeadm was given, and following edits of it.

use std::collections::BTreeMap;
use std::path::Path;

use kubewright_catalog::Release;
use kubewright_finding::Span;
use kubewright_model::Result;
use kubewright_model::component::{components, render, settings_of};
use kubewright_model::files::Files;
use kubewright_model::observed::Observed;
use kubewright_model::settings::differences;
use kubewright_render::{ETCD_MOUNTS_PATCH, Patches, Renderer, paths};
use kubewright_yaml::Node;
use serde_json::Value;

use super::Origins;

/// Where people and tools keep a folder of patches.
const HOMES: [&str; 7] = [paths::KUBERNETES_DIR, "/etc/kubeadm", "/etc", "/root", "/opt", "/kind", "/run/kubeadm"];

/// The patches in a node's folder, which may be named relative to the working directory.
pub fn read_patches(disk: &dyn Files, folder: &str, named_at: &Span, release: Release) -> Result<Patches> {
    Ok(Patches::read(disk, &disk.absolute(folder), named_at, release)?)
}

/// Looks for the patches of a node that has none on record: in `hint`, where other nodes have theirs, and in the usual
/// places.
pub fn recognise_patches(seen: &mut Observed, hint: Option<&str>) -> Result<()> {
    if seen.recognised_patches.is_none() && seen.published_record(&seen.node.name).patches.is_empty() {
        let peers = seen.state.records.iter().filter(|(name, _)| seen.mirrors.contains_key(*name));
        let hints: Vec<_> = hint.into_iter().chain(peers.map(|(_, record)| record.patches_folder.as_str())).collect();
        seen.recognised_patches = showing_patches(seen, &hints)?;
    }
    Ok(())
}

/// The first folder, of `hints` and the usual places, whose patches all show in this node's files.
fn showing_patches(seen: &Observed, hints: &[&str]) -> Result<Option<Patches>> {
    let disk = seen.disk();
    let inside = |home| disk.children(home).unwrap_or_default();
    // A folder of copied manifests would fit too, and would hold every Pod at its release from then on.
    let usual = HOMES.into_iter().flat_map(inside).filter(|path| paths::file_name(path).contains("patch"));
    let usual = usual.filter(|path| disk.status(path).ok().flatten().is_some_and(|it| it.is_folder && it.is_roots));
    let folders = hints.iter().map(|hint| (*hint).to_owned()).filter(|hint| !hint.is_empty()).chain(usual);
    let mut candidates = folders
        .filter_map(|folder| read_patches(disk, &folder, &Span::unwritten(&folder), seen.stored.release).ok())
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
        let found = settings_of(component, seen.local.file(component));
        has_effect |= !effects.is_empty();
        effects.iter().all(|effect| found.get(&effect.setting) == effect.to.as_ref())
    });
    all_show && has_effect
}

/// What the folder of `recorded` holds now. Patches outlive a folder that has gone.
pub fn current_patches(disk: &dyn Files, recorded: &Patches, release: Release) -> Result<Patches> {
    let folder = recorded.folder.as_str();
    // Once a folder under /tmp has gone, anybody can make one of its name.
    let status = |path: &Path| disk.status(path.to_str()?).ok()?;
    let is_open = |path: &Path| {
        path.parent().and_then(status).is_some_and(|it| it.mode & 0o002 != 0)
            && status(path).is_some_and(|it| !it.is_roots)
    };
    if folder.is_empty() || disk.status(folder)?.is_none() || Path::new(folder).ancestors().any(is_open) {
        return Ok(recorded.clone());
    }
    read_patches(disk, folder, &Span::unwritten(folder), release)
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
