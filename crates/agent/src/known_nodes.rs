//! A cluster's nodes as this control plane last saw them, for the day on which no API server answers.

use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::inventory::{Host, Role};
use kubewright_config::net::parse_endpoint;
use kubewright_host::disk;
use kubewright_host::kube::Kind;
use kubewright_model::format::{from_versioned, versioned};
use kubewright_model::places::KNOWN_NODES;
use kubewright_model::settings::pod_flag;
use kubewright_model::{Error, Reporter, Result};
use kubewright_planner::cluster::NodeEntry;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::access::reachable_api;
use crate::local;

const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Known {
    nodes: Vec<KnownNode>,
}

#[derive(Serialize, Deserialize)]
struct KnownNode {
    name: String,
    address: String,
    role: Role,
}

pub fn remember(nodes: &[Value]) -> Result<()> {
    let linux = nodes.iter().map(NodeEntry::of).filter(|node| node.is_linux);
    let nodes = linux.map(|NodeEntry { name, address, role, .. }| KnownNode { name, address, role }).collect();
    let text = versioned(&Known { nodes }, FORMAT);
    if disk::read_optional(KNOWN_NODES)?.is_none_or(|old| old != text.as_bytes()) {
        disk::write(KNOWN_NODES, text, 0o600)?;
    }
    Ok(())
}

/// The hosts of this control plane's cluster. With `remembers`, what an API server tells is kept.
pub fn hosts(remembers: bool, reporter: &dyn Reporter) -> Result<Vec<Host>> {
    disk::list(kubewright_render::paths::MANIFESTS_DIR)?;
    if !local::is_control_plane() {
        return Err(Error::with_help(
            "this machine is no control plane",
            "run it on one, or pass --config with an Inventory",
        ));
    }
    let listed = reachable_api(Duration::ZERO).ok().and_then(|api| api.list(Kind::NODE, "", "", "").ok());
    let hosts = match &listed {
        Some(nodes) => of_nodes(nodes, reporter),
        None => last_known()?,
    };
    listed.filter(|_| remembers).map(|nodes| remember(&nodes)).transpose()?;
    Ok(hosts)
}

/// Those that kubewright can serve.
pub fn of_nodes(nodes: &[Value], reporter: &dyn Reporter) -> Vec<Host> {
    let (linux, others): (Vec<_>, Vec<_>) = nodes.iter().map(NodeEntry::of).partition(|node| node.is_linux);
    others.iter().for_each(|node| reporter.warn(&format!("{} runs Windows, and is left out", node.name)));
    linux.iter().map(NodeEntry::as_host).collect()
}

/// A node that has never noted them still knows the control planes that there were when it joined.
fn last_known() -> Result<Vec<Host>> {
    let host = |name, address, role| Host { name, address, role, ..Host::default() };
    if let Some(text) = disk::read_optional(KNOWN_NODES)? {
        let Known { nodes } = from_versioned(KNOWN_NODES, &text, FORMAT)?;
        return Ok(nodes.into_iter().map(|it| host(it.name, it.address, it.role)).collect());
    }
    let etcd = local::manifest(Component::Etcd)?;
    let members =
        pod_flag(&etcd, "initial-cluster").unwrap_or_default().split(',').filter_map(|it| it.split_once("=https://"));
    Ok(members
        .filter_map(|(name, url)| Some(host(name.to_owned(), parse_endpoint(url)?.0.to_owned(), Role::ControlPlane)))
        .collect())
}
