//! Backups, restores and the upkeep of etcd, none of which needs an API server.

use kubewright_agent::node::kubelet;
use kubewright_agent::{backup, etcd, local, restore};
use kubewright_host::disk;
use kubewright_model::backup::Reason;
use kubewright_model::{Error, Reporter, Result};
use kubewright_planner::cluster::{Backups, Restoring};
use kubewright_render::paths;
use serde_json::{Value, json};

use crate::health;

pub(crate) fn backups(request: Backups, reporter: &dyn Reporter) -> Result<Value> {
    Ok(match request {
        Backups::Create { order, is_outgoing: true } => json!(backup::write_exported(&order, reporter)?),
        Backups::Create { order, .. } if order.reason == Reason::Manual => {
            json!(backup::create(&order, &backup::own_store(), None, reporter)?)
        }
        Backups::Create { order, .. } => json!(backup::before_change(order.reason, None, order.skips_proof, reporter)?),
        Backups::List => json!(backup::list()?),
        Backups::Export(name) => json!(backup::export(&name, reporter)?),
        Backups::Read(offset) => json!(backup::read_exported(offset)?),
        Backups::Receive { offset, part } => json!(backup::receive(offset, &part)?),
        Backups::Examine { proves } => json!(backup::examine_received(proves, reporter)?),
        Backups::Note(record) => json!(backup::own_store().note(&record)?),
        Backups::Clear => json!(backup::clear()?),
    })
}

/// `host` is the name by which the operator knows this one.
pub(crate) fn restoring(host: &str, request: Restoring, reporter: &dyn Reporter) -> Result<Value> {
    Ok(match request {
        Restoring::Look { address } => json!(restore::standing(host, &address)?),
        Restoring::Listen(urls) => json!(restore::answering(&urls)),
        Restoring::ChangesSince(revision) => json!(restore::changes_since(revision)?),
        Restoring::Advance { intent, step, seed } => {
            json!(restore::advance(&intent, step, host, seed.as_deref(), reporter)?)
        }
        Restoring::RestartKubelet => {
            json!(disk::exists(paths::KUBELET_KUBECONFIG).then(|| kubelet::start(reporter)).transpose()?)
        }
        Restoring::IsStray(members) => json!(restore::is_stray(&members)?),
        Restoring::Rejoin(members) => json!(restore::rejoin(&members, reporter)?),
        Restoring::Defragment if local::config()?.etcd.external.is_some() => {
            let help = "its owner runs `etcdctl compact`, then `etcdctl defrag` on each member in turn, then `etcdctl alarm disarm`";
            return Err(Error::with_help("etcd is external, so nothing was changed", help));
        }
        Restoring::Defragment => {
            json!(etcd::Cluster::of_this_node()?.with_peers().defragment(health::quota(), reporter)?)
        }
    })
}
