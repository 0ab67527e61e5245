//! One `kustomization.yaml`, with its paths made absolute.

use std::collections::HashSet;

use kubewright_render::paths;
use kubewright_yaml::Node;

use crate::input::{items, text};

pub(super) struct Kustomization {
    pub(super) path: String,
    pub(super) folder: String,
    pub(super) root: Node,
    pub(super) resources: Vec<String>,
    pub(super) components: Vec<String>,
    pub(super) is_flux: bool,
    named: HashSet<String>,
}

/// Where a patch is written.
pub(super) enum PatchText<'a> {
    File(String),
    Inline(&'a Node),
}

impl Kustomization {
    pub(super) fn new(path: String, root: Node) -> Self {
        let folder = paths::parent(&path);
        let resources = [local_paths(&folder, &root, "resources"), local_paths(&folder, &root, "bases")].concat();
        Self { is_flux: false, ..Self::of_flux(path, folder, root, resources) }
    }

    pub(super) fn of_flux(path: String, folder: String, root: Node, resources: Vec<String>) -> Self {
        let components = local_paths(&folder, &root, "components");
        let mut own = Self { path, folder, root, resources, components, is_flux: true, named: HashSet::new() };
        let patches =
            ["patchesStrategicMerge", "patches", "patchesJson6902"].into_iter().flat_map(|key| own.patches(key));
        let files = patches.filter_map(|(patch, _)| if let PatchText::File(path) = patch { Some(path) } else { None });
        own.named = files.chain(own.resources.iter().cloned()).collect();
        own
    }

    /// Whether the file at `path` is one of its resources or patches.
    pub(super) fn names(&self, path: &str) -> bool {
        self.named.contains(path)
    }

    /// The patches under `key`, each with its `target`.
    pub(super) fn patches(&self, key: &str) -> Vec<(PatchText<'_>, Option<&Node>)> {
        let file = |path| PatchText::File(paths::absolute(&self.folder, path));
        let patches = items(&self.root, key).iter().map(|item| {
            let patch = match (item.as_str(), item.get("patch")) {
                (Some(path), _) if !path.contains('\n') => file(path),
                (Some(_), _) => PatchText::Inline(item),
                (None, Some(inline)) => PatchText::Inline(inline),
                (None, None) => file(text(item, "path")),
            };
            (patch, item.get("target"))
        });
        patches.collect()
    }
}

fn local_paths(folder: &str, root: &Node, key: &str) -> Vec<String> {
    let is_remote = |path: &str| path.contains("://") || path.contains("?ref=") || path.starts_with("git@");
    let written = items(root, key).iter().filter_map(Node::as_str);
    written.filter(|path| !is_remote(path)).map(|path| paths::absolute(folder, path)).collect()
}
