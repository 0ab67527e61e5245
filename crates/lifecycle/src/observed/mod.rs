//! What is there now: the cluster's stored config and records, this node's files, and what runs.

mod compare;
mod installed;

use std::collections::BTreeMap;
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::{Arg, CONTROL_PLANE_ROLE, Documents};
use kubewright_host::cri::{Container, Runtime};
use kubewright_host::disk::{self, Root};
use kubewright_host::kube::{Api, Kind};
use kubewright_host::system;
use kubewright_pki::digest;
use kubewright_render::{HostFacts, POD_COMPONENTS, Renderer, paths};
use serde_json::Value;

pub(crate) use compare::{flag_settings, kubelet_settings, manifest_settings, mirror_differences};
pub(crate) use installed::{Pods, as_installed, image_version, minor_step, running_version, startup_timeout};

use crate::node::static_pod::{self, is_newer, running_container};
use crate::state::inputs::Input;
use crate::state::{NodeRecord, State};
use crate::stored::{self, LocalNode, NAMESPACE, Stored, reachable_api};
use crate::{Context, Result};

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
    kubelet_instance_config: Value,
    disk: Root,
}

impl Observed {
    /// Looks. It changes nothing.
    pub fn read() -> Result<Self> {
        let api = reachable_api(Duration::from_secs(10))?;
        let (stored, node) = (Stored::read(&api)?, LocalNode::find(&api)?);
        let (nodes, pods) = if node.is_control_plane() {
            let pods = api.list(Kind::POD, NAMESPACE, "tier=control-plane", "").context("cannot list the Pods")?;
            (api.list(Kind::NODE, "", "", "").context("cannot list the Nodes")?, pods)
        } else {
            (vec![node.object.clone()], Vec::new())
        };
        let present = POD_COMPONENTS.into_iter().map(|component| (component, paths::manifest(component.name())));
        let present = present.filter(|(_, path)| node.is_control_plane() && disk::exists(path));
        Ok(Self {
            state: State::read(&api, &node.name, node.is_control_plane(), &nodes)?,
            mirrors: mirrors(&nodes, &pods),
            manifests: present
                .map(|(component, path)| Ok((component, stored::read_repairable(&path)?)))
                .collect::<Result<_>>()?,
            kubelet_config: stored::read_repairable(paths::KUBELET_CONFIG)?,
            kubelet_flags: stored::kubelet_flags()?,
            kubelet_instance_config: stored::read_repairable(paths::KUBELET_INSTANCE_CONFIG)?,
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
        let (hostname, kubelet_instance_config) = (system::hostname(), self.kubelet_instance_config.clone());
        let host = HostFacts { hostname, systemd_resolved, kubelet_instance_config, ..HostFacts::default() };
        let mut node = self.node.settings();
        node.startup_timeout = startup_timeout(self.manifests.values()).unwrap_or(node.startup_timeout);
        Renderer::new(&self.stored.documents(), node, &self.stored.version, host, &self.disk)
    }

    /// The stored config with this node's patches, from which the addons are rendered.
    pub(crate) fn patched(&self) -> Result<Renderer<'_>> {
        Ok(Renderer { patches: self.expected()?.patches, ..self.shared() })
    }

    /// The stored documents, with those of `given` that this node takes in their namesakes' place.
    pub(crate) fn documents_with(&self, given: &Documents) -> Documents {
        let (stored, is_control_plane) = (self.stored.documents(), self.node.is_control_plane());
        Documents {
            cluster: given.cluster.clone().filter(|_| is_control_plane).or(stored.cluster),
            kubelet: given.kubelet.clone().or(stored.kubelet),
            kube_proxy: given.kube_proxy.clone().filter(|_| is_control_plane).or(stored.kube_proxy),
            ..Documents::default()
        }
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

fn mirrors(nodes: &[Value], pods: &[Value]) -> BTreeMap<String, Pods> {
    let of_node = |node: &Value| {
        let name = node["metadata"]["name"].as_str()?;
        let find = |component| {
            let pod = pods.iter().find(|pod| pod["metadata"]["name"] == static_pod::name(component, name))?;
            Some((component, pod.clone()))
        };
        let found: Pods = POD_COMPONENTS.into_iter().filter_map(find).collect();
        let is_labelled = node["metadata"]["labels"].get(CONTROL_PLANE_ROLE).is_some();
        (is_labelled || !found.is_empty()).then(|| (name.to_owned(), found))
    };
    nodes.iter().filter_map(of_node).collect()
}
