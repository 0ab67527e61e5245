//! A host's part in a rotation, and that of the control plane which acts for the cluster.

use std::time::Duration;

use kubewright_agent::access::reachable_api;
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::{apply, etcd, rotation};
use kubewright_host::poll;
use kubewright_model::rotation::Rotation;
use kubewright_model::{Reporter, Result};
use kubewright_planner::cluster::Rotating;
use kubewright_planner::rotation::kubelet_certificates;
use serde_json::{Value, json};

/// An API server, or the member that was restarted last, may be on its way back.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn perform(host: &str, request: Rotating, reporter: &dyn Reporter) -> Result<Value> {
    let api = || reachable_api(PATIENCE).map(|api| api.with_patience(PATIENCE));
    Ok(match request {
        Rotating::Read => json!(Rotation::read(&ThisDisk)?),
        Rotating::Begin(wish) => json!(rotation::subject(&wish)?),
        Rotating::Note(it) => json!(rotation::note(&it)?),
        Rotating::Show(it) if rotation::has_renewed(&it) => json!([]),
        Rotating::Show(it) => json!(kubelet_certificates(&it, &ThisDisk)?),
        Rotating::Sign { rotation, node, shown } => json!(rotation::sign(&rotation, &node, &shown)?),
        Rotating::Turn { rotation, signed, manner } => json!(rotation::turn(&rotation, &signed, manner, reporter)?),
        Rotating::RequireSpare => json!(poll::retry(PATIENCE, |_| true, || etcd::require_spare(host))?),
        Rotating::Confirm => json!(rotation::confirm(reporter)?),
        Rotating::AwaitMirrors => json!(apply::await_all_mirrors(reporter)),
        Rotating::Reach { url, is_named } => json!(rotation::reach(&url, is_named)?),
        Rotating::StalePods(it) => json!(rotation::stale_pods(&it, reporter)?),
        Rotating::RestartInPlace { uid, grace } => {
            json!(rotation::restart_in_place(&uid, Duration::from_secs(grace.min(480)))?)
        }
        Rotating::Publish(it) => json!(rotation::publish(&api()?, &it, reporter)?),
        Rotating::Rewrite(config) => json!(rotation::rewrite(&api()?, &config, reporter)?),
        Rotating::Dependents(subject) => json!(rotation::dependents(&api()?, &subject)?),
        Rotating::BeginRestarts(pods) => json!(rotation::begin_restarts(&api()?, &pods, reporter)?),
        Rotating::AwaitRestarts(restarts) => json!(rotation::await_restarts(&api()?, &restarts, reporter)?),
    })
}
