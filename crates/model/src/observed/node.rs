//! What a node shows by itself. It needs no API server.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_render::{POD_COMPONENTS, paths};
use serde_json::Value;

use super::Pods;
use crate::Result;
use crate::component::path_of;
use crate::departure;
use crate::files::Files;
use crate::incoming::Incoming;
use crate::kubelet::{RunningKubelet, written_flags};
use crate::node::is_control_plane;
use crate::run::Run;

/// One node's files and processes, at one moment.
#[derive(Clone)]
pub struct NodeFacts {
    /// For the files that only a config can name. The rules and the renderer see a disk in the same way.
    disk: Arc<dyn Files>,
    pub hostname: String,
    pub now: Timestamp,
    pub processes: Processes,
    /// One that is damaged is null. A worker has none.
    pub manifests: Pods,
    pub kubelet_config: Value,
    pub kubelet_instance_config: Value,
    pub kubelet_flags: Vec<Arg>,
    /// The files that [`NodeFacts::disk`] shows, and that have yet to arrive.
    pub incoming: Incoming,
}

/// What runs on a node.
#[derive(Clone, Default)]
pub struct Processes {
    pub kubelet: Option<RunningKubelet>,
    pub pods: BTreeMap<Component, Run>,
    /// The Pods whose last run ended over their flags or files, and not for want of their API server.
    pub exited: BTreeSet<Component>,
}

impl NodeFacts {
    pub fn read(disk: Arc<dyn Files>, hostname: String, now: Timestamp, mut processes: Processes) -> Result<Self> {
        processes.pods.values_mut().for_each(|run| run.words.retain(|word| word != departure::FLAG));
        let present = POD_COMPONENTS.into_iter().filter(|it| is_control_plane(&*disk) && disk.exists(&path_of(*it)));
        Ok(Self {
            manifests: present
                .map(|it| Ok((it, departure::without(disk.yaml_or_null(&path_of(it))?))))
                .collect::<Result<_>>()?,
            kubelet_config: disk.yaml_or_null(paths::KUBELET_CONFIG)?,
            kubelet_instance_config: disk.yaml_or_null(paths::KUBELET_INSTANCE_CONFIG)?,
            kubelet_flags: written_flags(&*disk)?,
            disk,
            hostname,
            now,
            processes,
            incoming: Incoming::default(),
        })
    }

    /// From here on the disk shows these files as arrived.
    pub fn expect(&mut self, incoming: Incoming) {
        (self.disk, self.incoming) = (incoming.over(Arc::clone(&self.disk), self.now.into()), incoming);
    }

    pub fn disk(&self) -> &dyn Files {
        &*self.disk
    }

    /// The running container of one of the node's static Pods.
    pub fn run(&self, component: Component) -> Option<&Run> {
        self.processes.pods.get(&component)
    }

    /// Whether the component runs, and the file was written after it started.
    pub fn is_unread(&self, component: Component, path: &str) -> bool {
        self.run(component).is_some_and(|run| run.predates(self.disk(), path))
    }

    /// What a component's manifest or the kubelet's config holds. It is null if that is missing or damaged.
    pub fn file(&self, component: Component) -> &Value {
        if component == Component::Kubelet {
            &self.kubelet_config
        } else {
            self.manifests.get(&component).unwrap_or(&Value::Null)
        }
    }

    /// Whether the component runs, and started after that file was written.
    pub fn runs_its_file(&self, component: Component) -> bool {
        let path = path_of(component);
        if component == Component::Kubelet {
            return self.processes.kubelet.as_ref().is_some_and(|kubelet| kubelet.has_read(self.disk(), &path));
        }
        self.run(component).is_some_and(|run| !run.predates(self.disk(), &path))
    }

    /// The running kubelet's flags that are not in `kubeadm-flags.env`, such as those of `/etc/default/kubelet`.
    pub fn kubelet_flags_from_unit(&self) -> Vec<Arg> {
        let mut flags = self.processes.kubelet.as_ref().map(|kubelet| kubelet.flags.clone()).unwrap_or_default();
        let is_stale =
            self.processes.kubelet.as_ref().is_some_and(|kubelet| !kubelet.has_read(self.disk(), paths::KUBELET_FLAGS));
        for written in &self.kubelet_flags {
            let is_written =
                |flag: &Arg| flag.name == written.name.replace('_', "-") && (is_stale || flag.value == written.value);
            flags.iter().position(is_written).map(|at| flags.remove(at));
        }
        flags
    }
}
