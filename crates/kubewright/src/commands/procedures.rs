//! What `plan` and `apply` on a node do before the settings: take members of etcd back, and move the endpoint.

use anyhow::Result;
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::probes::Connected;
use kubewright_agent::{known_nodes, local, restore};
use kubewright_config::inventory::Role;
use kubewright_fleet::members::Strays;
use kubewright_fleet::{Operator, rotation};
use kubewright_model::Reporter;
use kubewright_model::rotation::Rotation;
use kubewright_planner::cluster::NodeEntry;
use kubewright_planner::desired::{Desired, Scope};
use kubewright_planner::rotation::Wish;
use kubewright_planner::words::listed;

use super::all_nodes::AllNodes;
use super::hosts::Roster;

/// This node, if etcd has left it out, and with `--all-nodes` every such control plane.
pub fn take_members_back(fleet: &AllNodes, confirmed: bool, reporter: &dyn Reporter) -> Result<()> {
    let ask = |names: &str| {
        reporter.output(&format!(
            "etcd no longer counts {names}. The old data is set aside there, and a new member joins.\n"
        ));
        reporter.require_consent("Do that first?", confirmed)
    };
    if let Some(members) = restore::members_without_this_node() {
        ask(&local::name()?).and_then(|()| restore::rejoin(&members, reporter))?;
    }
    let Some(hosts) = fleet.all_nodes.then(|| known_nodes::hosts(false, &kubewright_model::Silent).ok()).flatten()
    else {
        return Ok(());
    };
    if !restore::lacks_members(hosts.iter().filter(|host| host.role == Role::ControlPlane).count()) {
        return Ok(());
    }
    fleet.access.operate(Roster::from_node(hosts, &local::name()?), reporter, |operator| {
        let strays = Strays::find(operator, 0, operator.control_planes());
        if !strays.places.is_empty() {
            operator.lock_all()?;
            ask(&listed(strays.places.iter().map(|place| operator.name(*place))))?;
        }
        Ok(strays.rejoin(operator)?)
    })
}

/// The move that the file asks for, if this command reaches every node.
pub fn wanted_move(seen: &Connected, desired: &Desired, fleet: &AllNodes) -> Result<Option<Wish>> {
    let reaches_all = seen.node.is_control_plane()
        && desired.terms.scope == Scope::Cluster
        && (fleet.all_nodes || seen.nodes.len() == 1);
    let Some(file) = desired.documents.cluster.as_deref().filter(|_| reaches_all) else { return Ok(None) };
    Ok(Wish::to_move(file, &seen.stored.cluster.control_plane_endpoint, Rotation::moves_endpoint(&ThisDisk)?))
}

/// Fails unless the new address answers from every node, and has `work` go on with what would be done, in words.
pub fn with_move<T>(
    seen: &Connected,
    (wish, fleet): (&Wish, &AllNodes),
    reporter: &dyn Reporter,
    work: impl FnOnce(&Operator<'_>, String) -> Result<T>,
) -> Result<T> {
    let entries = Vec::from_iter(seen.nodes.iter().map(NodeEntry::of));
    rotation::require_covered(entries.iter().filter(|node| !node.is_linux).map(|node| &node.name).collect())?;
    let roster = Roster::from_node(known_nodes::of_nodes(&seen.nodes, reporter), &seen.node.name);
    fleet.access.operate(roster, reporter, |operator| {
        let text = rotation::foresee_move(operator, 0, &operator.everyone(), wish)?;
        work(operator, format!("First the endpoint moves: {text}."))
    })
}
