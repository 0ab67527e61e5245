//! What is there now: the cluster's stored config and records, this node's files, and what runs.

mod installed;
mod node;

use std::collections::BTreeMap;

use jiff::Timestamp;
use kubewright_catalog::{Component, Version};
use kubewright_config::{CONTROL_PLANE_ROLE, Documents};
use kubewright_pki::digest;
use kubewright_render::{HostFacts, POD_COMPONENTS, Patches, Renderer};
use serde_json::{Value, json};

pub use installed::{Pods, as_installed, image_version, minor_step, running_version, startup_timeout};
pub use node::{NodeFacts, Processes};

use crate::files::{Content, Files};
use crate::node::{LocalNode, static_pod_name};
use crate::objects::{Kind, NAMESPACE, Objects};
use crate::settings::manifest_settings;
use crate::state::inputs::{self, Input};
use crate::state::{History, NodeRecord, Rendered, State};
use crate::stored::{ConfigMapKey, Stored};
use crate::{Context, Result};

const RESOLVED_CONF: &str = "/run/systemd/resolve/resolv.conf";

/// One look at this node and its cluster, from which plans and drift reports are made. It holds no client.
#[derive(Clone)]
pub struct Observed {
    pub local: NodeFacts,
    pub stored: Stored,
    pub node: LocalNode,
    pub state: State,
    /// Every Node. A worker sees only its own.
    pub nodes: Vec<Value>,
    /// The mirror Pods of each control plane, by its name. A worker sees none.
    pub mirrors: BTreeMap<String, Pods>,
    pub rendered: Rendered,
    /// The patches that show in the files of a node which has none on record.
    pub recognised_patches: Option<Patches>,
    cluster_history: History,
    kubelet_history: History,
}

impl Observed {
    /// Looks. It changes nothing.
    pub fn read(local: NodeFacts, node: LocalNode, api: &dyn Objects) -> Result<Self> {
        let stored = Stored::read(api)?;
        let (nodes, pods) = if node.is_control_plane() {
            let pods = api.list(Kind::POD, NAMESPACE, "tier=control-plane", "").context("cannot list the Pods")?;
            (api.list(Kind::NODE, "", "", "").context("cannot list the Nodes")?, pods)
        } else {
            (vec![node.object.clone()], Vec::new())
        };
        let mut seen = Self {
            rendered: Rendered::read(local.disk(), registered(&node))?,
            recognised_patches: None,
            cluster_history: History::read(api, ConfigMapKey::CLUSTER)?,
            kubelet_history: History::read(api, ConfigMapKey::KUBELET)?,
            state: State::read(api, &node.name, node.is_control_plane(), &nodes)?,
            mirrors: mirrors(&nodes, &pods),
            local,
            stored,
            node,
            nodes,
        };
        seen.open_digests()?;
        Ok(seen)
    }

    /// What is published as a digest is found again among this node's texts, its patches, and the values that run.
    fn open_digests(&mut self) -> Result<()> {
        let (texts, disk) = (&mut self.state.texts, self.local.disk());
        texts.load(disk)?;
        let own = self.state.records.get(&self.node.name).into_iter().flat_map(|record| &record.patches);
        own.filter_map(|patch| disk.read(&kubewright_render::resolve(disk, &patch.path).0))
            .for_each(|text| drop(texts.add(&text)));
        let pods = self.local.manifests.values().chain(self.mirrors.values().flat_map(Pods::values));
        let values = pods.flat_map(|pod| manifest_settings(pod).into_values()).collect();
        for found in [&values, &self.local.kubelet_config, &json!(self.local.kubelet_flags)] {
            texts.seal(found);
        }
        if let Some(previous) = &self.state.previous {
            self.cluster_history.start_from(&previous.cluster, &json!(self.stored.cluster.value));
            let kubelets = previous.kubelet.as_ref().zip(self.stored.kubelet.as_ref());
            kubelets.into_iter().for_each(|(previous, current)| self.kubelet_history.start_from(previous, current));
        }
        [&mut self.cluster_history, &mut self.kubelet_history].into_iter().for_each(|history| history.open(texts));
        self.state.open();
        Ok(())
    }

    /// This node's files.
    pub fn disk(&self) -> &dyn Files {
        self.local.disk()
    }

    /// The version of this node's control plane.
    pub fn own_version(&self) -> Version {
        running_version(&self.local.manifests).unwrap_or_else(|| self.stored.version.clone())
    }

    /// A node's record, with the patches that were recognised on this one.
    pub fn record(&self, node: &str) -> NodeRecord {
        let record = self.published_record(node);
        match self.recognised_patches.as_ref().filter(|_| node == self.node.name) {
            Some(patches) => NodeRecord { patches_unnamed: true, ..record.with_patches(patches) },
            None => record,
        }
    }

    /// The past of both stored documents that a node's files come from.
    pub fn histories(&self) -> [&History; 2] {
        [&self.cluster_history, &self.kubelet_history]
    }

    /// The past of the stored document that a component's file comes from.
    pub fn history_of(&self, component: Component) -> &History {
        if component == Component::Kubelet { &self.kubelet_history } else { &self.cluster_history }
    }

    /// When this node joined.
    pub fn registered(&self) -> Option<Timestamp> {
        registered(&self.node)
    }

    /// A node's record, which is empty if stock kubeadm made it.
    pub fn published_record(&self, node: &str) -> NodeRecord {
        let pods = if node == self.node.name { Some(&self.local.manifests) } else { self.mirrors.get(node) };
        let record = self.state.records.get(node).cloned().unwrap_or_default();
        record.settled(&self.stored.version, pods.and_then(running_version).as_ref())
    }

    /// This node under the stored config alone, without its own settings and patches.
    pub fn shared(&self) -> Renderer<'_> {
        let systemd_resolved = self.local.kubelet_config["resolvConf"] == RESOLVED_CONF;
        let (hostname, kubelet_instance_config) =
            (self.local.hostname.clone(), self.local.kubelet_instance_config.clone());
        let host = HostFacts { hostname, systemd_resolved, kubelet_instance_config, ..HostFacts::default() };
        let mut node = self.node.settings();
        node.startup_timeout = startup_timeout(self.local.manifests.values()).unwrap_or(node.startup_timeout);
        Renderer::new(&self.stored.documents(), node, &self.stored.version, host, self.disk())
    }

    /// The stored config with this node's patches, from which the addons are rendered.
    pub fn patched(&self) -> Result<Renderer<'_>> {
        Ok(Renderer { patches: self.expected()?.patches, ..self.shared() })
    }

    /// Whether a document of this kind is for this node. A worker follows only the kubelet's, of those that are shared.
    pub fn takes(&self, kind: kubewright_config::Kind) -> bool {
        use kubewright_config::Kind::{Cluster, KubeProxy};
        self.node.is_control_plane() || ![Cluster, KubeProxy].contains(&kind)
    }

    /// The stored documents, with those of `given` that this node takes in their namesakes' place.
    pub fn documents_with(&self, given: &Documents) -> Documents {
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

    /// What a file held when it last worked or, with no copy of that, what an incoming one replaces.
    pub fn last_good(&self, path: &str) -> Option<Content> {
        let replaced = || self.local.incoming.new_content(self.disk(), path)?.before.clone();
        inputs::last_good(self.disk(), path).or_else(replaced)
    }

    /// Whether a file holds something else than when it was recorded or, with no record of it, when its component started.
    pub fn has_changed(&self, input: &Input) -> bool {
        match self.state.records.get(&self.node.name).and_then(|record| record.files.get(&input.path)) {
            _ if self.local.incoming.new_content(self.disk(), &input.path).is_some() => true,
            Some(recorded) => input.content.as_ref().is_none_or(|content| digest(&content.0) != *recorded),
            None if input.reloaded => false,
            None => self.local.is_unread(input.component, &input.path),
        }
    }
}

fn registered(node: &LocalNode) -> Option<Timestamp> {
    node.object["metadata"]["creationTimestamp"].as_str()?.parse().ok()
}

fn mirrors(nodes: &[Value], pods: &[Value]) -> BTreeMap<String, Pods> {
    let of_node = |node: &Value| {
        let name = node["metadata"]["name"].as_str()?;
        let find = |component| {
            let pod = pods.iter().find(|pod| pod["metadata"]["name"] == static_pod_name(component, name))?;
            Some((component, crate::departure::without(pod.clone())))
        };
        let found: Pods = POD_COMPONENTS.into_iter().filter_map(find).collect();
        let is_labelled = node["metadata"]["labels"].get(CONTROL_PLANE_ROLE).is_some();
        (is_labelled || !found.is_empty()).then(|| (name.to_owned(), found))
    };
    nodes.iter().filter_map(of_node).collect()
}
