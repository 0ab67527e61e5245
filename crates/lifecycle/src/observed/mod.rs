//! What is there now: the cluster's stored config and records, this node's files, and what runs.

mod compare;
mod installed;
mod kubelet;
mod process;
mod reload;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::{Arg, CONTROL_PLANE_ROLE, Documents};
use kubewright_host::cri::{Container, Runtime};
use kubewright_host::disk::{self, Root};
use kubewright_host::kube::{Api, Kind};
use kubewright_host::system;
use kubewright_pki::digest;
use kubewright_render::{Disk, HostFacts, POD_COMPONENTS, Patches, Renderer, paths};
use serde_json::{Value, json};

pub(crate) use compare::{flag_settings, kubelet_settings, manifest_settings, mirror_departures, mirror_differences};
pub(crate) use installed::{Pods, as_installed, image_version, minor_step, running_version, startup_timeout};
pub(crate) use kubelet::{RunningKubelet, is_in_effect, settings_in_effect};
pub(crate) use process::process_differences;
pub(crate) use reload::Reload;

use crate::node::static_pod::{self, is_newer, running_container};
use crate::node::watch::fatal_exit;
use crate::state::inputs::Input;
use crate::state::{History, NodeRecord, Rendered, State};
use crate::stored::{self, LocalNode, NAMESPACE, Place, Stored, reachable_api};
use crate::{Context, Result, edits};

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
    pub(crate) kubelet: Option<RunningKubelet>,
    pub(crate) rendered: Rendered,
    /// The patches that show in the files of a node which has none on record.
    pub(crate) recognised_patches: Option<Patches>,
    cluster_history: History,
    kubelet_history: History,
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
        let mut seen = Self {
            kubelet: RunningKubelet::find(),
            rendered: Rendered::read(registered(&node))?,
            recognised_patches: None,
            cluster_history: History::read(&api, Place::CLUSTER)?,
            kubelet_history: History::read(&api, Place::KUBELET)?,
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
        };
        seen.open_digests()?;
        seen.recognise_patches(None)?;
        Ok(seen)
    }

    /// What is published as a digest is found again among this node's texts, its patches, and the values that run.
    fn open_digests(&mut self) -> Result<()> {
        let texts = &mut self.state.texts;
        texts.load()?;
        let own = self.state.records.get(&self.node.name).into_iter().flat_map(|record| &record.patches);
        own.filter_map(|patch| self.disk.read(&kubewright_render::resolve(&self.disk, &patch.path).0))
            .for_each(|text| drop(texts.add(&text)));
        let pods = self.manifests.values().chain(self.mirrors.values().flat_map(Pods::values));
        let values = pods.flat_map(|pod| manifest_settings(pod).into_values()).collect();
        for found in [&values, &self.kubelet_config, &json!(self.kubelet_flags)] {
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

    /// Looks for the patches of a node that has none on record: in `hint`, where other nodes have theirs, and in the
    /// usual places.
    pub fn recognise_patches(&mut self, hint: Option<&str>) -> Result<()> {
        if self.recognised_patches.is_none() && self.published_record(&self.node.name).patches.is_empty() {
            let peers = self.state.records.iter().filter(|(name, _)| self.mirrors.contains_key(*name));
            let hints: Vec<_> =
                hint.into_iter().chain(peers.map(|(_, record)| record.patches_folder.as_str())).collect();
            self.recognised_patches = edits::recognise_patches(self, &hints)?;
        }
        Ok(())
    }

    /// A node's record, with the patches that were recognised on this one.
    pub fn record(&self, node: &str) -> NodeRecord {
        let record = self.published_record(node);
        match self.recognised_patches.as_ref().filter(|_| node == self.node.name) {
            Some(patches) => NodeRecord { patches_unnamed: true, ..record.with_patches(patches) },
            None => record,
        }
    }

    /// What a component's manifest or the kubelet's config holds. It is null if that is missing or damaged.
    pub(crate) fn file(&self, component: Component) -> &Value {
        if component == Component::Kubelet {
            &self.kubelet_config
        } else {
            self.manifests.get(&component).unwrap_or(&Value::Null)
        }
    }

    /// Whether the component runs, and started after that file was written.
    pub(crate) fn runs_its_file(&self, component: Component) -> bool {
        let path = edits::path_of(component);
        if component == Component::Kubelet {
            return self.kubelet.as_ref().is_some_and(|kubelet| kubelet.has_read(&path));
        }
        self.container(component).is_some_and(|container| !is_newer(&path, &container))
    }

    /// The running kubelet's flags that are not in `kubeadm-flags.env`, such as those of `/etc/default/kubelet`.
    pub(crate) fn kubelet_flags_from_unit(&self) -> Vec<Arg> {
        let mut flags = self.kubelet.as_ref().map(|kubelet| kubelet.flags.clone()).unwrap_or_default();
        let is_stale = self.kubelet.as_ref().is_some_and(|kubelet| !kubelet.has_read(paths::KUBELET_FLAGS));
        for written in &self.kubelet_flags {
            let is_written =
                |flag: &Arg| flag.name == written.name.replace('_', "-") && (is_stale || flag.value == written.value);
            flags.iter().position(is_written).map(|at| flags.remove(at));
        }
        flags
    }

    /// The past of both stored documents that a node's files come from.
    pub(crate) fn histories(&self) -> [&History; 2] {
        [&self.cluster_history, &self.kubelet_history]
    }

    /// The past of the stored document that a component's file comes from.
    pub(crate) fn history_of(&self, component: Component) -> &History {
        if component == Component::Kubelet { &self.kubelet_history } else { &self.cluster_history }
    }

    /// When this node joined.
    pub(crate) fn registered(&self) -> Option<Timestamp> {
        registered(&self.node)
    }

    /// A node's record, which is empty if stock kubeadm made it.
    pub(crate) fn published_record(&self, node: &str) -> NodeRecord {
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

    /// Whether a document of this kind is for this node. A worker follows only the kubelet's, of those that are shared.
    pub(crate) fn takes(&self, kind: kubewright_config::Kind) -> bool {
        use kubewright_config::Kind::{Cluster, KubeProxy};
        self.node.is_control_plane() || ![Cluster, KubeProxy].contains(&kind)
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

    /// Whether the component's last run ended over its flags or files, and not for want of its API server.
    pub(crate) fn has_exited(&self, component: Component) -> bool {
        let runtime = Runtime::new(&self.node.cri_socket).ok();
        runtime.is_some_and(|runtime| fatal_exit(&runtime, &self.node.name, component).is_some())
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

fn registered(node: &LocalNode) -> Option<Timestamp> {
    node.object["metadata"]["creationTimestamp"].as_str()?.parse().ok()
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
