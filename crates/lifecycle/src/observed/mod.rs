//! What is there now: the cluster's stored config and records, this node's files, and what runs.

mod compare;
mod installed;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use kubewright_catalog::Component;
use kubewright_config::net::join_host_port;
use kubewright_config::{Arg, CONTROL_PLANE_ROLE};
use kubewright_host::cri::{self, Container, Runtime};
use kubewright_host::disk::{self, Root};
use kubewright_host::kube::{Api, Kind};
use kubewright_host::system;
use kubewright_pki::digest;
use kubewright_render::{HostFacts, POD_COMPONENTS, Renderer, paths};
use serde_json::Value;

pub(crate) use compare::{flag_settings, kubelet_settings, manifest_settings, mirror_differences};
pub(crate) use installed::{Pods, as_installed, image_version, minor_step, running_version, startup_timeout};

use crate::state::inputs::Input;
use crate::state::{NodeRecord, State};
use crate::stored::{self, LocalNode, NAMESPACE, Stored};
use crate::{Context, Error, Result};

const RESOLVED_CONF: &str = "/run/systemd/resolve/resolv.conf";

/// One look at this node and its cluster, from which plans and drift reports are made.
pub struct Observed {
    pub api: Api,
    pub stored: Stored,
    pub node: LocalNode,
    pub state: State,
    /// Every Node. A worker sees only its own.
    pub nodes: Vec<Value>,
    /// The mirror Pods of each control plane, by its name. A worker sees none.
    pub mirrors: BTreeMap<String, Pods>,
    /// This node's manifests. One that is damaged is null.
    pub manifests: Pods,
    pub kubelet_config: Value,
    pub kubelet_flags: Vec<Arg>,
    disk: Root,
}

impl Observed {
    /// Looks. It changes nothing.
    pub fn read() -> Result<Self> {
        let api = reachable_api(Duration::from_secs(10))?;
        let (stored, node) = (Stored::read(&api)?, LocalNode::find(&api)?);
        let (nodes, pods) = if node.endpoint.is_some() {
            let pods = api.list(Kind::POD, NAMESPACE, "tier=control-plane", "").context("cannot list the Pods")?;
            (api.list(Kind::NODE, "", "", "").context("cannot list the Nodes")?, pods)
        } else {
            (vec![node.object.clone()], Vec::new())
        };
        let present = POD_COMPONENTS.into_iter().map(|component| (component, paths::manifest(component.name())));
        let present = present.filter(|(_, path)| node.endpoint.is_some() && disk::exists(path));
        Ok(Self {
            state: State::read(&api, &node, &nodes)?,
            mirrors: mirrors(&nodes, &pods),
            manifests: present.map(|(component, path)| (component, stored::read_yaml(&path))).collect(),
            kubelet_config: stored::read_yaml(paths::KUBELET_CONFIG),
            kubelet_flags: stored::kubelet_flags(),
            disk: Root::machine(),
            api,
            stored,
            node,
            nodes,
        })
    }

    /// A node's record, which is empty if stock kubeadm made it.
    pub fn record(&self, node: &str) -> NodeRecord {
        let pods = if node == self.node.name { Some(&self.manifests) } else { self.mirrors.get(node) };
        let record = self.state.records.get(node).cloned().unwrap_or_default();
        record.settled(&self.stored.version, pods.and_then(running_version).as_ref())
    }

    /// This node under the stored config alone, without its own settings and patches.
    pub fn shared(&self) -> Renderer<'_> {
        let systemd_resolved = self.kubelet_config["resolvConf"] == RESOLVED_CONF;
        let host = HostFacts { hostname: system::hostname(), systemd_resolved, ..HostFacts::default() };
        let mut node = self.node.settings();
        node.startup_timeout = startup_timeout(self.manifests.values()).unwrap_or(node.startup_timeout);
        Renderer::new(&self.stored.documents(), node, &self.stored.version, host, &self.disk)
    }

    /// This node as the stored config and its record describe it.
    pub fn expected(&self) -> Result<Renderer<'_>> {
        self.record(&self.node.name).overlay(&self.shared())
    }

    /// The running container of one of this node's static Pods.
    pub(crate) fn container(&self, component: Component) -> Option<Container> {
        running_container(&Runtime::new(&self.node.cri_socket).ok()?, &self.node.name, component)
    }

    /// Whether a file holds something else than when it was recorded or, with no record of it, when its component started.
    pub(crate) fn has_changed(&self, input: &Input) -> bool {
        match self.state.records.get(&self.node.name).and_then(|record| record.files.get(&input.path)) {
            Some(recorded) => input.content.as_ref().is_none_or(|content| digest(&content.0) != *recorded),
            None if input.reloaded => false,
            None => self.container(input.component).is_some_and(|container| is_newer(&input.path, &container)),
        }
    }
}

/// The cluster's endpoint or, while that does not answer, this node's own API server.
pub(crate) fn reachable_api(patience: Duration) -> Result<Api> {
    let shared = stored::node_api()?;
    let own = stored::endpoint_of(&stored::read_yaml(&paths::manifest(Component::ApiServer.name())));
    let own = own
        .and_then(|own| shared.at(&format!("https://{}", join_host_port(&own.advertise_address, own.bind_port))).ok());
    let ask = |api: &Api| {
        api.with_patience(Duration::ZERO).with_timeout(Duration::from_secs(5)).version().map(|_| api.clone())
    };
    let either = || ask(&shared).or_else(|error| own.as_ref().and_then(|own| ask(own).ok()).ok_or(error));
    kubewright_host::poll::retry(patience, |error| error.is_transient(), either).map_err(|error| {
        let help = if error.is_transient() {
            "if this node's last change broke it, `rollback` works without it"
        } else {
            "`certs check-expiration` shows whether a certificate has run out"
        };
        Error::with_help(format!("cannot use the API server: {error}"), help)
    })
}

/// The running container of a static Pod.
pub(crate) fn running_container(runtime: &Runtime, node: &str, component: Component) -> Option<Container> {
    let pod = format!("{component}-{node}");
    let containers = runtime.containers(&[(cri::POD_NAME, &pod), (cri::POD_NAMESPACE, NAMESPACE)]).ok()?;
    containers
        .into_iter()
        .find(|container| container.name == component.name() && container.state == cri::State::Running)
}

/// Whether a mirror Pod is that of this container. The kubelet replaces it some seconds after the Pod itself.
pub(crate) fn is_mirror_current(mirror: &Value, container: &Container) -> bool {
    container.labels.get(cri::POD_UID).map(String::as_str)
        == mirror["metadata"]["annotations"]["kubernetes.io/config.hash"].as_str()
}

/// Whether a file was written after a container started. A copy can keep its old mtime, but not its ctime.
pub(crate) fn is_newer(path: &str, container: &Container) -> bool {
    let changed = std::fs::metadata(path).ok().and_then(|file| {
        SystemTime::UNIX_EPOCH
            .checked_add(Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?))
    });
    changed.zip(container.started).is_some_and(|(changed, started)| changed > started)
}

fn mirrors(nodes: &[Value], pods: &[Value]) -> BTreeMap<String, Pods> {
    let of_node = |node: &Value| {
        let name = node["metadata"]["name"].as_str()?;
        let find = |component| {
            let pod = pods.iter().find(|pod| pod["metadata"]["name"] == format!("{component}-{name}").as_str())?;
            Some((component, pod.clone()))
        };
        let found: Pods = POD_COMPONENTS.into_iter().filter_map(find).collect();
        let is_labelled = node["metadata"]["labels"].get(CONTROL_PLANE_ROLE).is_some();
        (is_labelled || !found.is_empty()).then(|| (name.to_owned(), found))
    };
    nodes.iter().filter_map(of_node).collect()
}
