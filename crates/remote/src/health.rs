//! How this host is. Each component is asked itself, so no API server is needed.

use kubewright_agent::disk::ThisDisk;
use kubewright_agent::node::watch::{Probe, fatal_exit};
use kubewright_agent::{etcd, local};
use kubewright_catalog::Component;
use kubewright_config::ClusterConfiguration;
use kubewright_model::component::path_of;
use kubewright_model::parallel::at_once;
use kubewright_model::restore::Progress;
use kubewright_model::rotation::Rotation;
use kubewright_model::settings::pod_flag;
use kubewright_model::timers::Upkeep;
use kubewright_model::{Result, journal};
use kubewright_planner::cluster::status::{ComponentHealth, Etcd, Health};
use kubewright_planner::renewal;
use kubewright_render::{Ca, Credential, KUBELET_CREDENTIAL, POD_COMPONENTS};
use serde_json::Value;

use crate::survey;

const DEFAULT_QUOTA: u64 = 2 << 30;

pub(crate) fn of_this_host() -> Result<Health> {
    let mut health = Health { facts: survey::facts()?, ..Health::default() };
    let Some(name) = health.facts.member().map(|member| member.name.clone()) else { return Ok(health) };
    let api_server = local::read_repairable(&path_of(Component::ApiServer))?;
    let cluster = local::config()?;
    let is_own =
        |it: &Component| local::is_control_plane() && (*it != Component::Etcd || cluster.etcd.external.is_none());
    let components: Vec<_> = POD_COMPONENTS.into_iter().filter(is_own).chain([Component::Kubelet]).collect();
    health.components = at_once(&components, |it| ComponentHealth { name: it.to_string(), fault: fault(*it, &name) });
    let runtime =
        local::runtime().map_err(|it| it.full_message()).and_then(|it| it.status().map_err(|it| it.to_string()));
    health
        .components
        .push(ComponentHealth { name: "runtime".to_owned(), fault: runtime.map_or_else(Some, |it| it.not_ready) });

    for credential in Credential::renewable(&cluster).into_iter().chain([&KUBELET_CREDENTIAL]) {
        let certificate = renewal::read(&ThisDisk, &cluster, credential).ok().flatten();
        health.expiries.extend(certificate.map(|it| (credential.name.to_owned(), it.not_after())));
    }
    for ca in Ca::ALL {
        let certificate = renewal::read_authority(&ThisDisk, &cluster, ca).ok().flatten();
        health.expiries.extend(certificate.map(|it| (ca.name().to_owned(), it.not_after())));
    }
    health.unfinished = journal::unfinished(&ThisDisk)?;
    let restore = Progress::read(&ThisDisk)?.filter(Progress::is_under_way);
    let restore = restore.map(|it| {
        ("a restore has not finished".to_owned(), format!("`kubewright {}` resumes it", it.intent.command()))
    });
    health.under_way = restore.or(Rotation::under_way(&ThisDisk)?.map(|it| (it.to_string(), it.remedy())));
    health.upkeep = Upkeep::read(&ThisDisk)?;
    health.etcd = local::is_control_plane().then(|| etcd_of(&api_server, &cluster)).flatten();
    Ok(health)
}

/// Why the component is not healthy, if it is not.
pub(crate) fn fault(component: Component, node: &str) -> Option<String> {
    let Some(file) = local::read_repairable(&path_of(component)).ok().filter(Value::is_object) else {
        return Some(format!("{} is missing or damaged", path_of(component)));
    };
    let probe =
        if component == Component::Kubelet { Probe::of_kubelet(&file) } else { Probe::of_pod(component, &file) };
    let fault = probe.ok()??.ask().err()?;
    Some(
        local::runtime()
            .ok()
            .and_then(|runtime| fatal_exit(&runtime, node, component))
            .map_or(fault, |it| format!("it exits: {it}")),
    )
}

/// That of this node's own member, in bytes.
pub(crate) fn quota() -> u64 {
    let own = local::manifest(Component::Etcd).unwrap_or_default();
    pod_flag(&own, "quota-backend-bytes")
        .and_then(|bytes| bytes.parse().ok())
        .filter(|bytes| *bytes > 0)
        .unwrap_or(DEFAULT_QUOTA)
}

fn etcd_of(api_server: &Value, cluster: &ClusterConfiguration) -> Option<Etcd> {
    let quota = (cluster.etcd.external.is_none() && api_server.is_object()).then(quota);
    Some(Etcd { members: etcd::Cluster::local(cluster).ok()?.overview()?, quota })
}
