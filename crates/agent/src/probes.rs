//! Observes the real node and its cluster.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kubewright_catalog::Version;
use kubewright_config::{ApiEndpoint, Arg, ClusterConfiguration};
use kubewright_host::cri::Runtime;
use kubewright_host::kube::{self, Api};
use kubewright_host::process::Process;
use kubewright_host::{disk, system, systemd};
use kubewright_model::encryption::Data;
use kubewright_model::etcd::{Shortfall, Survey};
use kubewright_model::files::Files;
use kubewright_model::kubelet::RunningKubelet;
use kubewright_model::objects::Objects;
use kubewright_model::observed::{NodeFacts, Observed, Processes};
use kubewright_model::probes::Probes;
use kubewright_model::reload::Reload;
use kubewright_model::run::Run;
use kubewright_model::settings::{Settings, settings};
use kubewright_model::{Context, Result};
use kubewright_pki::digest;
use kubewright_planner::desired::Desired;
use kubewright_planner::edits::recognise_patches;
use kubewright_planner::plan::{Plan, plan};
use kubewright_render::{POD_COMPONENTS, flags_in};
use serde_json::Value;

use crate::access::{api_at, own_api, reachable_api};
use crate::disk::ThisDisk;
use crate::etcd::{Cluster, EtcdData};
use crate::local;
use crate::node::kubelet::UNIT;
use crate::node::static_pod::{run_of, running_container};
use crate::node::watch::fatal_exit;

const PATIENCE: Duration = Duration::from_secs(5);

/// What was observed of this node, with a client that can change its cluster.
pub struct Connected {
    pub api: Api,
    pub probes: Live,
    seen: Observed,
}

impl Connected {
    /// Looks. It changes nothing.
    pub fn observe() -> Result<Self> {
        let api = reachable_api(2 * PATIENCE)?;
        let node = local::find(&api)?;
        let probes = Live { api: api.clone(), name: node.name.clone() };
        let mut seen = Observed::read(observe_node(&node.name, &node.cri_socket)?, node, &api)?;
        recognise_patches(&mut seen, None)?;
        Ok(Self { api, probes, seen })
    }

    pub fn parts(&mut self) -> (&mut Observed, &Live) {
        (&mut self.seen, &self.probes)
    }

    pub fn plan(&self, desired: &Desired) -> Result<Plan> {
        plan(desired, &self.seen, &self.probes)
    }
}

/// Looks at this machine alone, whatever state its cluster is in.
pub fn observe_node(name: &str, cri_socket: &str) -> Result<NodeFacts> {
    let mut processes = Processes { kubelet: running_kubelet(), ..Processes::default() };
    if let Ok(runtime) = Runtime::new(cri_socket) {
        for component in POD_COMPONENTS.into_iter().filter(|_| local::is_control_plane()) {
            if let Some(container) = running_container(&runtime, name, component) {
                let words = Process::of_container(&container.id).map(|process| process.words).unwrap_or_default();
                processes.pods.insert(component, Run { words, ..run_of(&container) });
            } else if fatal_exit(&runtime, name, component).is_some() {
                processes.exited.insert(component);
            }
        }
    }
    NodeFacts::read(Arc::new(ThisDisk), system::hostname(), Timestamp::now(), processes)
}

impl Deref for Connected {
    type Target = Observed;

    fn deref(&self) -> &Observed {
        &self.seen
    }
}

impl DerefMut for Connected {
    fn deref_mut(&mut self) -> &mut Observed {
        &mut self.seen
    }
}

/// The running cluster, as this node may ask it.
pub struct Live {
    api: Api,
    name: String,
}

impl Live {
    fn etcd(&self, cluster: &ClusterConfiguration) -> Result<Cluster> {
        Ok(Cluster::find(&self.api, cluster)?.with_patience(PATIENCE))
    }
}

impl Probes for Live {
    fn objects(&self) -> &dyn Objects {
        &self.api
    }

    fn etcd_data(&self) -> &dyn Data {
        &EtcdData
    }

    fn kubelet_settings(&self) -> Option<Settings> {
        settings_in_effect(&self.api, &self.name).ok()
    }

    fn reload(&self, flag: &str, path: &str) -> Option<Reload> {
        reload(&own_api().ok()?, flag, path).ok()?
    }

    fn server_version(&self, endpoint: &ApiEndpoint) -> Option<Version> {
        api_at(&self.api, endpoint)?.without_retries(PATIENCE).version().ok()?.parse().ok()
    }

    fn etcd_survey(&self, cluster: &ClusterConfiguration) -> Result<Survey> {
        self.etcd(cluster)?.survey()
    }

    fn etcd_shortfall(&self, cluster: &ClusterConfiguration, wanted: &Version) -> Result<Option<Shortfall>> {
        self.etcd(cluster)?.shortfall(wanted)
    }
}

/// `None` if the kubelet does not run, or not as a service.
pub fn running_kubelet() -> Option<RunningKubelet> {
    let process = Process::with_id(systemd::is_present().then(|| systemd::unit(UNIT).ok())??.pid?)?;
    let flags =
        flags_in(process.words.iter().map(String::as_str)).map(|(name, value)| Arg::new(name.replace('_', "-"), value));
    Some(RunningKubelet { flags: flags.collect(), started: process.started })
}

/// The settings of a node's kubelet, as its `/configz` gives them. Only an administrator may ask.
pub fn settings_in_effect(api: &Api, node: &str) -> kube::Result<Settings> {
    let text = api.without_retries(PATIENCE).get_text(&format!("/api/v1/nodes/{node}/proxy/configz"))?;
    Ok(settings(&serde_json::from_str::<Value>(&text).unwrap_or_default()["kubeletconfig"]))
}

/// Asks one API server about the file of `flag`. `None` if it keeps no metrics of that flag.
pub fn reload(server: &Api, flag: &str, path: &str) -> Result<Option<Reload>> {
    let Some(family) = Reload::family(flag) else { return Ok(None) };
    let metrics = server.get_text("/metrics").context("cannot read the API server's metrics")?;
    let written = ThisDisk.change_time(path).context(format!("cannot tell when {path} was written"))?;
    Ok(Some(Reload::told_by(&metrics, family, &digest(&disk::read(path)?), written)))
}
