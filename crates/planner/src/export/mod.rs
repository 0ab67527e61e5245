//! `config export`: a running cluster as a folder on which `plan` has nothing to do.

mod edits;
mod node;

use std::collections::{BTreeMap, BTreeSet};

use kubewright_config::inventory::{self, File, Host, Inventory, Role};
use kubewright_config::{Arg, CONTROL_PLANE_ROLE, Taint};
use kubewright_model::files::Content;
use kubewright_model::{Context, Result};
use serde_json::json;

pub use node::NodeExport;

use crate::cluster::{ClusterFacts, NodeEntry};
use crate::host::SentFile;
use crate::versions::is_same;

pub const CONFIG_FILE: &str = "cluster.yaml";

/// The folder's files, by their paths in it. `base` gives the hosts, in the order of `exports`, and how to reach them.
pub fn folder(base: &Inventory, exports: &[NodeExport], cluster: &ClusterFacts) -> Result<BTreeMap<String, Content>> {
    let mut inventory = Inventory { ssh: base.ssh.clone(), ..Inventory::default() };
    let (mut files, nodes) = (BTreeMap::new(), BTreeMap::from_iter(cluster.nodes.iter().map(|it| (&it.name, it))));
    let mut all: Vec<_> = base.hosts.iter().zip(exports).collect();
    // The same cluster gives the same folder, from whichever control plane.
    all.sort_by_key(|(host, _)| (host.role, &host.name));
    let shared = shared_patches(&all);
    for (host, export) in &all {
        let mut host = entry(host, export, nodes.get(&host.name).copied(), cluster);
        for patch in export.patches.iter().filter(|it| it.is_kubelet_patch() || host.role == Role::ControlPlane) {
            let (folder, named) = match shared.contains(&patch.path) {
                true => ("patches/".to_owned(), &mut inventory.patches),
                false => (format!("hosts/{}/patches/", host.name), &mut host.patches),
            };
            files.insert(format!("{folder}{}", patch.path), patch.content.clone());
            *named = folder;
        }
        inventory.hosts.push(host);
    }
    let mut holders: BTreeMap<(&str, &[u8]), Vec<&Host>> = BTreeMap::new();
    for (host, file) in all.iter().flat_map(|(host, export)| export.files.iter().map(move |file| (*host, file))) {
        holders.entry((&file.path, &file.content.0)).or_default().push(host);
    }
    for ((path, content), hosts) in holders {
        let file = file_entry(path, &hosts, &base.hosts);
        files.insert(file.source.clone(), Content(content.to_vec()));
        inventory.files.push(file);
    }
    let mut own = json!(inventory);
    (own["apiVersion"], own["kind"]) = (inventory::API_VERSION.into(), inventory::KIND.into());
    let stored = exports.iter().map(|export| &export.documents).find(|all| !all.is_empty()).into_iter().flatten();
    let texts: Result<Vec<_>, _> = stored.chain([&own]).map(kubewright_yaml::to_yaml).collect();
    files.insert(CONFIG_FILE.to_owned(), texts.context("cannot write the config")?.join("---\n").into());
    Ok(files)
}

/// Those that every host to which they mean something has, with the same content.
fn shared_patches(all: &[(&Host, &NodeExport)]) -> BTreeSet<String> {
    let is_everywhere = |patch: &&SentFile| {
        let mut concerned = all.iter().filter(|(host, _)| patch.is_kubelet_patch() || host.is_control_plane());
        concerned.all(|(_, export)| export.patches.contains(patch))
    };
    let first = all.iter().find(|(host, _)| host.is_control_plane()).into_iter().flat_map(|(_, it)| &it.patches);
    first.filter(is_everywhere).map(|patch| patch.path.clone()).collect()
}

fn file_entry(path: &str, holders: &[&Host], all: &[Host]) -> File {
    let is_everywhere = holders.len() == all.iter().filter(|host| host.is_control_plane()).count();
    let (role, hosts, folder) = match holders.first().filter(|_| !is_everywhere) {
        None => (Some(Role::ControlPlane), Vec::new(), "files".to_owned()),
        Some(first) => {
            (None, holders.iter().map(|it| it.name.clone()).collect(), format!("hosts/{}/files", first.name))
        }
    };
    File { source: format!("{folder}{path}"), path: path.to_owned(), role, hosts, mode: None }
}

fn entry(host: &Host, export: &NodeExport, node: Option<&NodeEntry>, cluster: &ClusterFacts) -> Host {
    let Host { name, address, role, ssh, .. } = host.clone();
    let mut entry =
        Host { name, address, role, ssh, kubelet_extra_args: export.kubelet_flags.clone(), ..Host::default() };
    let Some(node) = node else { return entry };
    let by_kubelet = Arg::last_value(&export.kubelet_flags, "node-labels").unwrap_or_default();
    let is_by_kubelet = |key: &str| by_kubelet.split(',').any(|pair| pair.split('=').next() == Some(key));
    entry.labels = node.marks.labels.clone();
    entry.labels.retain(|key, _| is_peoples(key) && key != CONTROL_PLANE_ROLE && !is_by_kubelet(key));
    let taints: Vec<_> = node.marks.taints.iter().filter(|taint| is_peoples(&taint.key)).cloned().collect();
    let usual = Vec::from_iter(host.is_control_plane().then(Taint::control_plane));
    entry.taints = (taints != usual).then_some(taints);
    let held = node.kubelet.as_ref().filter(|own| **own < cluster.version && !is_same(own, &cluster.version));
    entry.kubelet_version = held.map(|it| format!("v{}.{}.{}", it.major, it.minor, it.patch)).unwrap_or_default();
    entry
}

/// Kubernetes and its controllers set the keys of its own domains, but for the roles.
fn is_peoples(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    ["node-role.kubernetes.io", "node-restriction.kubernetes.io"].contains(&domain)
        || !["kubernetes.io", "k8s.io"].iter().any(|own| domain.ends_with(own))
}
