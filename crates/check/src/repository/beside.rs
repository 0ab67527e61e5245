//! Gives a kubeadm config the files of its node that lie beside it in the repository.
//!
//! A file is taken for the one that a flag names if it has that name and that kind. A folder is taken for the patches
//! if it has their folder's name. Either must lie in the config's folder, or below it and under no other config.

use std::collections::{HashMap, HashSet};

use kubewright_catalog::{Component, Version};
use kubewright_config::Kind;
use kubewright_render::paths;
use kubewright_yaml::Node;

use super::Member;
use crate::input::loose::{Purpose, declared_file};
use crate::input::{Unit, items, marks, text};

const SECTIONS: [(&str, Component); 2] = [("apiServer", Component::ApiServer), ("scheduler", Component::Scheduler)];

/// What lies beside the configs of each folder.
#[derive(Default)]
struct Beside {
    /// By the configs' folder and its own name: the member, and which of its loose files.
    files: HashMap<(String, String), Vec<(usize, usize)>>,
    /// By the configs' folder and its own name: the path of a folder that holds a patch.
    patch_folders: HashMap<(String, String), HashSet<String>>,
    /// The members in each such folder.
    patches: HashMap<String, Vec<usize>>,
}

/// With `disk_is_known`, the node's own files are the truth, and those of the repository only learn their version.
pub(super) fn attach(members: &mut [Member<'_>], disk_is_known: bool) {
    if members.iter().all(|member| member.file.loose.is_empty()) {
        return;
    }
    let beside = Beside::new(members);
    let (mut files, mut readers, mut applied) = (Vec::new(), Vec::new(), HashSet::new());
    let mut versions: HashMap<String, Vec<Option<Version>>> = HashMap::new();
    for (index, member) in members.iter().enumerate() {
        for (position, unit) in configs(member).enumerate() {
            let own = versions.entry(member.folder.clone()).or_default();
            own.extend(
                (unit.has_control_plane() && !own.contains(&unit.context.version))
                    .then(|| unit.context.version.clone()),
            );
            for (path, purpose) in named_files(unit) {
                let Some((holder, loose)) = beside.file(members, index, &path, purpose) else { continue };
                readers.extend(unit.context.version.clone().map(|version| (holder, loose, version)));
                let loose = members.get(holder).and_then(|holder| holder.file.loose.get(loose));
                let whole = loose.filter(|loose| loose.hidden.is_none());
                files.extend(whole.map(|loose| ((index, position), path, loose.text.clone())));
            }
            for (path, holder) in beside.patches(members, &member.folder, unit).filter(|_| !disk_is_known) {
                // A worker applies none of the Pods' patches.
                applied.extend(unit.has_control_plane().then_some(holder));
                files.extend(members.get(holder).map(|holder| ((index, position), path, holder.file.text())));
            }
        }
    }
    for ((index, position), path, text) in files.into_iter().filter(|_| !disk_is_known) {
        let units = members
            .get_mut(index)
            .into_iter()
            .flat_map(|member| &mut member.file.parts)
            .flat_map(|part| &mut part.units);
        let Some(unit) = units.filter(|unit| is_config(unit)).nth(position) else { continue };
        if unit.context.files.iter().all(|file| crate::input::text(file, "path") != path) {
            unit.context.files.push(declared_file(&path, text));
        }
    }
    for (holder, loose, version) in readers {
        let loose = members.get_mut(holder).and_then(|holder| holder.file.loose.get_mut(loose));
        loose.into_iter().for_each(|loose| loose.versions.push(version.clone()));
    }
    for (index, member) in members.iter_mut().enumerate() {
        if applied.contains(&index) {
            member.file.is_examined = true;
            member.file.loose.clear();
        }
        lend_version(member, &versions);
    }
}

/// A file that no flag is seen to name is read at the one version that the clusters of its folder have.
fn lend_version(member: &mut Member<'_>, versions: &HashMap<String, Vec<Option<Version>>>) {
    let may_borrow = member.input.is_in_folder || configs(member).next().is_some();
    for loose in member.file.loose.iter_mut().filter(|loose| may_borrow && loose.versions.is_empty()) {
        let above = || versions.get(&paths::parent(&member.folder)).filter(|_| loose.purpose == Purpose::Patch);
        if let Some([Some(only)]) = versions.get(&member.folder).or_else(above).map(Vec::as_slice) {
            loose.versions.push(only.clone());
        }
    }
}

fn is_config(unit: &Unit) -> bool {
    !unit.context.commands.is_empty()
}

fn configs<'m>(member: &'m Member<'_>) -> impl Iterator<Item = &'m Unit> {
    member.file.parts.iter().flat_map(|part| &part.units).filter(|unit| is_config(unit))
}

impl Beside {
    fn new(members: &[Member<'_>]) -> Self {
        let with_configs = members.iter().filter(|member| configs(member).next().is_some());
        let homes: HashSet<_> = with_configs.map(|member| member.folder.as_str()).collect();
        let mut beside = Self::default();
        for (index, member) in members.iter().enumerate().filter(|(_, member)| !member.is_kustomize_patch) {
            let Some(home) = super::folders_above(&member.path).find(|folder| homes.contains(folder)) else { continue };
            // Of a folder that is not read whole, some patches may be left out.
            let may_be_patch = member.input.is_in_folder && home != member.folder;
            for (position, loose) in member.file.loose.iter().enumerate() {
                if loose.purpose != Purpose::Patch {
                    beside.files.entry((home.to_owned(), loose.name.clone())).or_default().push((index, position));
                } else if may_be_patch {
                    let key = (home.to_owned(), paths::file_name(&member.folder).to_owned());
                    beside.patch_folders.entry(key).or_default().insert(member.folder.clone());
                }
            }
            if may_be_patch {
                beside.patches.entry(member.folder.clone()).or_default().push(index);
            }
        }
        beside
    }

    /// The one file that stands for `path`: in the config's own file, else in its folder, else below.
    fn file(&self, members: &[Member<'_>], config: usize, path: &str, purpose: Purpose) -> Option<(usize, usize)> {
        let home = &members.get(config)?.folder;
        let named = self.files.get(&(home.clone(), paths::file_name(path).to_owned()))?;
        let distance = |&(index, position): &(usize, usize)| {
            let member = members
                .get(index)
                .filter(|member| member.file.loose.get(position).is_some_and(|loose| loose.purpose == purpose))?;
            // One that lies with another config is that config's.
            let is_free = index == config || configs(member).next().is_none();
            is_free.then_some(((index != config, member.folder != *home), (index, position)))
        };
        let mut found: Vec<_> = named.iter().filter_map(distance).collect();
        found.sort_unstable();
        match found.as_slice() {
            [(near, _), (next, _), ..] if near == next => None,
            found => found.first().map(|(_, place)| *place),
        }
    }

    /// The node's path of each of the unit's patches, and the member that holds it.
    fn patches(&self, members: &[Member<'_>], home: &str, unit: &Unit) -> impl Iterator<Item = (String, usize)> {
        let mut named: Vec<_> = [Kind::Init, Kind::Join]
            .into_iter()
            .filter_map(|kind| unit.document(kind))
            .map(|root| text(root, "patches.directory"))
            .collect();
        named.dedup();
        let mut found = Vec::new();
        for folder in named.into_iter().filter(|folder| folder.starts_with('/')).map(paths::clean) {
            let alike = self.patch_folders.get(&(home.to_owned(), paths::file_name(&folder).to_owned()));
            let own = alike.filter(|alike| alike.len() == 1).and_then(|alike| self.patches.get(alike.iter().next()?));
            let files = own.into_iter().flatten().filter_map(|index| Some((*index, members.get(*index)?)));
            // What a template gives is not known, and so neither is the Pod.
            if files
                .clone()
                .all(|(_, member)| !["{{", "{%", "%{"].iter().any(|tag| member.file.source.text().contains(tag)))
            {
                found.extend(
                    files.map(|(index, member)| (paths::join(&folder, marks::rendered_name(&member.path)), index)),
                );
            }
        }
        found.into_iter()
    }
}

/// The node's path of each config that a flag names, and the flag.
fn named_files(unit: &Unit) -> Vec<(String, Purpose)> {
    let mut named = Vec::new();
    for (key, component) in SECTIONS {
        let Some(section) = unit.document(Kind::Cluster).and_then(|cluster| cluster.get(key)) else { continue };
        let Some(flags) = section.get("extraArgs") else { continue };
        let of_map = flags.entries().iter().map(|entry| (entry.key.as_str(), entry.value.as_str().unwrap_or_default()));
        for (name, value) in of_map.chain(flags.items().iter().map(|item| (text(item, "name"), text(item, "value")))) {
            let purpose = Purpose::of_flag(component, name).filter(|_| value.starts_with('/'));
            named.extend(purpose.map(|purpose| (host_path(section, &paths::clean(value)), purpose)));
        }
    }
    named
}

fn host_path(section: &Node, path: &str) -> String {
    let through = |volume: &Node| {
        let rest = paths::strip(path, &paths::clean(text(volume, "mountPath")))?;
        Some((rest.len(), paths::join(text(volume, "hostPath"), rest)))
    };
    items(section, "extraVolumes").iter().filter_map(through).min().map_or_else(|| path.to_owned(), |(_, host)| host)
}
