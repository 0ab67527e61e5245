//! The nodes, their processes and the cluster's objects, and what people and kubelets do to them.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_model::component::path_of;
use kubewright_model::encryption::{Config, Keys, unreadable};
use kubewright_model::files::Files;
use kubewright_model::kubelet::written_flags;
use kubewright_model::node::{LocalNode, static_pod_name};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::settings::pod_flag;
use kubewright_model::state::inputs::ENCRYPTION_FLAG;
use kubewright_render::POD_COMPONENTS;
use serde_json::{Value, json};

use crate::MemoryDisk;

/// The clock starts in 2030, and each effect takes a second.
const START: Duration = Duration::from_secs(1_893_456_000);

/// A whole cluster. A clone is independent of it.
#[derive(Debug, Clone, Default)]
pub struct Cluster {
    pub nodes: BTreeMap<String, Node>,
    /// What etcd holds, by the key after the API server's prefix.
    pub data: BTreeMap<String, Vec<u8>>,
    /// A process whose file holds this text exits as it starts.
    pub fatal_text: Option<String>,
    /// A cluster of three members or more has been without a quorum.
    pub has_lost_quorum: bool,
    /// An API server has run while etcd held something that it could not decrypt.
    pub has_lost_key: bool,
    /// Each start of a process, as `COMPONENT on NODE`.
    pub starts: Vec<String>,
    pub(crate) objects: Vec<Value>,
    pub(crate) seconds: u64,
}

/// One machine.
#[derive(Debug, Clone)]
pub struct Node {
    pub disk: MemoryDisk,
    pub running: BTreeMap<Component, Process>,
    pub(crate) local: LocalNode,
}

/// A component that runs.
#[derive(Debug, Clone)]
pub struct Process {
    /// The manifest or the config that it started from.
    pub file: Value,
    pub(crate) kubelet_flags: Vec<Arg>,
    pub(crate) started: SystemTime,
    /// The text of its encryption config, as it was then.
    encryption: String,
}

impl Cluster {
    /// Replaces a file, as a person would. Nothing restarts.
    pub fn write(&mut self, node: &str, path: &str, text: &str) -> Result<()> {
        let now = self.tick();
        self.node_mut(node)?.disk.write(path, Some(text.to_owned().into()), 0o600, now);
        Ok(())
    }

    pub fn remove(&mut self, node: &str, path: &str) -> Result<()> {
        let now = self.tick();
        self.node_mut(node)?.disk.write(path, None, 0, now);
        Ok(())
    }

    /// Edits a component's file by hand, and has it start on that.
    pub fn edit(&mut self, node: &str, component: Component, edit: impl FnOnce(&mut Value)) -> Result<()> {
        let mut file = self.node_mut(node)?.disk.yaml_or_null(&path_of(component))?;
        edit(&mut file);
        self.write(node, &path_of(component), &kubewright_yaml::to_yaml(&file)?)?;
        self.start(node, component)
    }

    /// Ends a process, which stays down.
    pub fn stop(&mut self, node: &str, component: Component) -> Result<()> {
        self.node_mut(node)?.running.remove(&component);
        self.has_lost_quorum |= self.control_planes().count() > 2 && !self.has_quorum();
        Ok(())
    }

    /// Starts each process of a node from its file, as after a power cut.
    pub fn boot(&mut self, node: &str) -> Result<()> {
        for component in POD_COMPONENTS.into_iter().chain([Component::Kubelet]) {
            self.node_mut(node)?.running.remove(&component);
            // One that cannot start is simply not there.
            let _ = self.start(node, component);
        }
        Ok(())
    }

    /// Creates an object, or replaces its namesake.
    pub fn put(&mut self, object: Value) {
        self.objects.retain(|other| !is_same(other, &object));
        self.objects.push(object);
    }

    /// The object of this kind and name, in whichever namespace.
    pub fn object_mut(&mut self, kind: &str, name: &str) -> Result<&mut Value> {
        let found = self.objects.iter_mut().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        found.with_context(|| format!("there is no {kind} {name}"))
    }

    /// Every object but the Pods, whose manifests anyone who reads them is shown anyway.
    pub fn published(&self) -> String {
        self.objects.iter().filter(|object| object["kind"] != "Pod").map(Value::to_string).collect()
    }

    pub(crate) fn start(&mut self, name: &str, component: Component) -> Result<()> {
        let (started, fatal) = (self.tick(), self.fatal_text.clone());
        let node = self.node_mut(name)?;
        let file = node.disk.yaml_or_null(&path_of(component))?;
        node.running.remove(&component);
        anyhow::ensure!(
            file.is_object() && fatal.is_none_or(|text| !file.to_string().contains(&text)),
            "{component} exits"
        );
        let encryption = pod_flag(&file, ENCRYPTION_FLAG).map(|path| node.disk.text(path)).unwrap_or_default();
        let process = Process { file: file.clone(), kubelet_flags: written_flags(&node.disk)?, started, encryption };
        node.running.insert(component, process);
        self.serve_writes()?;
        self.starts.push(format!("{component} on {name}"));
        if component != Component::Kubelet {
            let mut mirror = file;
            let identity = json!({"metadata": {"name": static_pod_name(component, name), "namespace": NAMESPACE}});
            json_patch::merge(&mut mirror, &identity);
            mirror["spec"]["nodeName"] = name.into();
            self.put(mirror);
        }
        Ok(())
    }

    /// Each API server that encrypts stores a Secret of its own, and every one must be able to read all that is stored.
    fn serve_writes(&mut self) -> Result<()> {
        let servers =
            self.nodes.iter().filter_map(|(name, node)| Some((name, node.running.get(&Component::ApiServer)?)));
        let configs: Vec<_> =
            servers.map(|(name, it)| (name.clone(), Config::parse(it.encryption.as_bytes()))).collect();
        for (name, config) in &configs {
            for prefix in config.keys.unreadable_by(&Keys::default()) {
                self.data.insert(format!("secrets/default/{name}"), format!("{prefix}sealed").into_bytes());
            }
        }
        for (_, config) in &configs {
            self.has_lost_key |= !unreadable(&Value::Null, self, config, None)?.is_empty();
        }
        Ok(())
    }

    pub(crate) fn timestamp(&self) -> Timestamp {
        self.now().try_into().unwrap_or_default()
    }

    pub(crate) fn control_planes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(|node| node.local.is_control_plane())
    }

    pub(crate) fn api_server_answers(&self) -> bool {
        self.has_quorum() && self.control_planes().any(|node| node.running.contains_key(&Component::ApiServer))
    }

    fn has_quorum(&self) -> bool {
        let serving = self.control_planes().filter(|node| node.running.contains_key(&Component::Etcd));
        serving.count() > self.control_planes().count() / 2
    }

    pub(crate) fn node_mut(&mut self, name: &str) -> Result<&mut Node> {
        self.nodes.get_mut(name).with_context(|| format!("there is no node {name}"))
    }

    pub(crate) fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + START + Duration::from_secs(self.seconds)
    }

    pub(crate) fn tick(&mut self) -> SystemTime {
        self.seconds += 1;
        self.now()
    }
}

pub(crate) fn is_same(one: &Value, other: &Value) -> bool {
    ["/kind", "/metadata/namespace", "/metadata/name"].iter().all(|part| one.pointer(part) == other.pointer(part))
}
