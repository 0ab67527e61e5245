//! What a control plane does for the whole cluster, with its administrator's rights.

mod drain;
mod invitation;
mod manifests;
mod nodes;
mod removal;

use std::path::Path;
use std::time::Duration;

use kubewright_agent::access::{node_api, reachable_api};
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::probes::settings_in_effect;
use kubewright_agent::{apply, etcd, known_nodes};
use kubewright_host::kube::{Api, Kind};
use kubewright_model::rotation::Rotation;
use kubewright_model::stored::Stored;
use kubewright_model::{Context, Reporter, Result};
use kubewright_planner::cluster::{Admin, ClusterFacts, NodeEntry};
use kubewright_planner::renewal::read_kubeconfig;
use kubewright_render::paths;
use serde_json::{Value, json};

/// An API server may be restarting.
const PATIENCE: Duration = Duration::from_secs(60);
const ETCD_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) fn perform(request: Admin, reporter: &dyn Reporter) -> Result<Value> {
    let is_look = matches!(request, Admin::Cluster | Admin::Remember);
    let api = reachable_api(if is_look { Duration::ZERO } else { PATIENCE })?;
    let api = &if is_look { api } else { api.with_patience(PATIENCE) };
    Ok(match request {
        Admin::Cluster => json!(cluster(api)?),
        Admin::Remember => json!(known_nodes::remember(&list(api, Kind::NODE)?)?),
        Admin::Etcd => {
            json!(etcd::Cluster::find(api, &Stored::read(api)?.cluster)?.with_patience(ETCD_PATIENCE).survey()?)
        }
        Admin::Invite { control_planes } => json!(invitation::make(api, control_planes)?),
        Admin::Revoke { token_id, control_planes } => json!(invitation::revoke(api, &token_id, control_planes)?),
        Admin::ReadKubelet { node, settings: Some(settings) } => {
            json!(apply::kubelet_has(api, &node, &settings, reporter)?)
        }
        Admin::ReadKubelet { node, settings: None } => {
            json!(settings_in_effect(api, &node).map(drop).context("it does not answer")?)
        }
        Admin::ForeseeDrains(nodes) => json!(drain::foresee(api, &nodes)?),
        Admin::Drain(nodes) => json!(drain::go_on(api, &nodes)?),
        Admin::Uncordon(nodes) => json!(drain::uncordon(api, &nodes)?),
        Admin::Await(awaited) => json!(nodes::await_all(api, &awaited, reporter)?),
        Admin::Mark(markings) => json!(nodes::mark(api, &markings)?),
        Admin::Manifests { objects, dry_run, drop_hand_edits } => {
            json!(manifests::install(api, &objects, dry_run, drop_hand_edits, reporter)?)
        }
        Admin::Kubeconfig => {
            json!(read_kubeconfig(&ThisDisk, Path::new(paths::ADMIN_KUBECONFIG))?.to_yaml().context("cannot write it")?)
        }
        Admin::Listen { node, counts_ssh } => json!(removal::sign_of_life(api, &node, counts_ssh, reporter)?),
        Admin::Forget(node) => json!(removal::forget(api, &node, reporter)?),
    })
}

fn cluster(api: &Api) -> Result<ClusterFacts> {
    let (stored, endpoint) = (Stored::read(api)?, node_api()?.server().to_owned());
    Ok(ClusterFacts {
        version: stored.version,
        has_stacked_etcd: stored.cluster.etcd.external.is_none(),
        stored_endpoint: stored.cluster.control_plane_endpoint.clone(),
        is_moving: Rotation::moves_endpoint(&ThisDisk)?,
        detour: Some(api.server().to_owned()).filter(|used| *used != endpoint),
        endpoint,
        nodes: list(api, Kind::NODE)?.iter().map(NodeEntry::of).collect(),
    })
}

fn list(api: &Api, kind: Kind<'_>) -> Result<Vec<Value>> {
    api.list(kind, "", "", "").context(format!("cannot list each {}", kind.name))
}
