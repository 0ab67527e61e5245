//! What each request does to the hosts, and which would harm real ones.

use std::collections::BTreeMap;

use kubewright_catalog::{Catalog, Version};
use kubewright_config::CONTROL_PLANE_ROLE;
use kubewright_config::inventory::Role;
use kubewright_planner::cluster::Restoring;
use kubewright_planner::cluster::drain::{CORDONED, Obstacles};
use kubewright_planner::cluster::{
    Admin, Arrival, ClusterFacts, HostFacts, HostState, Invitation, Member, NodeEntry, Request,
};
use kubewright_planner::procedure::{Stage, Summary, Task};
use serde_json::{Value, json};

#[derive(Debug, Clone, Default)]
pub(super) struct World {
    /// What the cluster's ConfigMaps hold.
    stored: Option<Settings>,
    machines: BTreeMap<String, Machine>,
    nodes: BTreeMap<String, Value>,
    pub harms: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Settings {
    version: Version,
    max_pods: Value,
}

#[derive(Debug, Clone, Default)]
struct Machine {
    kubelet: Option<Version>,
    role: Role,
    /// `None` until it is a node.
    runs: Option<Settings>,
}

impl World {
    pub fn answer(&mut self, name: &str, request: &Request) -> Value {
        match request {
            Request::Survey { .. } => return json!(self.facts(name)),
            Request::Examine(_) => return json!(["prepare it"]),
            Request::Roll(stage, task) => return json!(self.roll(name, *stage, task)),
            Request::Admin(request) => return self.admin(request),
            Request::Restoring(Restoring::IsStray(_)) => return json!(false),
            Request::Lock | Request::Fetch(..) => {}
            Request::Prepare(arrival) => self.machine(name).kubelet = Some(arrival.kubelet.version.clone()),
            Request::Init(arrival) => {
                self.forbid(self.stored.is_some(), "a second cluster was started");
                self.stored = Some(Settings { version: arrival.version.clone(), max_pods: max_pods(&arrival.task) });
                self.join(name, arrival);
            }
            Request::Join(arrival, _) => self.join(name, arrival),
            Request::ReplaceKubelet(order) => self.replace_kubelet(name, &order.version),
            _ => self.forbid(true, "`apply` asked for what only other commands need"),
        }
        Value::Null
    }

    pub fn cordon(&mut self, name: &str) {
        self.node(name)["spec"]["unschedulable"] = true.into();
    }

    fn facts(&self, name: &str) -> HostFacts {
        let Machine { kubelet, role, runs } = self.machines.get(name).cloned().unwrap_or_default();
        let member = |runs: Settings| {
            let version = (role == Role::ControlPlane).then_some(runs.version);
            HostState::Member(Member { name: name.to_owned(), role, authorities: vec!["ours".to_owned()], version })
        };
        let state = runs.map(member).unwrap_or_default();
        HostFacts {
            identity: name.to_owned(),
            state,
            kubelet,
            has_systemd: true,
            has_package_manager: true,
            ..HostFacts::default()
        }
    }

    fn join(&mut self, name: &str, arrival: &Arrival) {
        let (role, stored) = (arrival.spec.host.role, self.stored.clone());
        let Machine { kubelet, runs, .. } = self.machine(name).clone();
        self.forbid(runs.is_some(), "a node joined twice");
        self.forbid(
            kubelet.is_none() || kubelet != stored.as_ref().map(|it| it.version.clone()),
            "a host joined unprepared",
        );
        let labels = if role == Role::ControlPlane { json!({CONTROL_PLANE_ROLE: ""}) } else { json!({}) };
        let status =
            json!({"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": kubelet}});
        *self.node(name) =
            json!({"metadata": {"name": name, "labels": labels}, "spec": {"unschedulable": false}, "status": status});
        *self.machine(name) = Machine { kubelet, role, runs: stored };
    }

    fn roll(&mut self, name: &str, stage: Stage, task: &Task) -> Summary {
        let (Machine { role, runs, .. }, stored) =
            (self.machine(name).clone(), self.stored.clone().unwrap_or_default());
        let runs = runs.unwrap_or_default();
        let wanted = match &task.terms.version {
            Some(version) => Settings { version: version.clone(), ..runs.clone() },
            None => Settings { max_pods: max_pods(task), ..runs.clone() },
        };
        let has_effect = wanted != runs;
        if stage == Stage::Change && has_effect {
            self.forbid(wanted.version.minor > runs.version.minor + 1, "a release was skipped");
            self.forbid(!task.is_first && wanted != stored, "a node went ahead of the stored config");
            self.stored = Some(wanted.clone());
            self.machine(name).runs = Some(wanted);
        }
        Summary {
            is_control_plane: role == Role::ControlPlane,
            has_effect,
            shown: "change".to_owned(),
            ..Summary::default()
        }
    }

    fn replace_kubelet(&mut self, name: &str, version: &Version) {
        let runs_older = |machine: &Machine| machine.runs.as_ref().is_some_and(|runs| runs.version < *version);
        // The control planes' names come first.
        let is_ahead = ["host0", "host1", "host2", name].iter().filter_map(|it| self.machines.get(*it)).any(runs_older);
        self.forbid(is_ahead, "a kubelet went ahead of a control plane, or of its own config");
        let old = self.machine(name).kubelet.replace(version.clone()).unwrap_or_default();
        let is_cordoned = self.node(name)["spec"]["unschedulable"] == true;
        self.forbid(old.minor != version.minor && !is_cordoned, "a kubelet was upgraded under its Pods");
        self.node(name)["status"]["nodeInfo"]["kubeletVersion"] = json!(version);
    }

    fn admin(&mut self, request: &Admin) -> Value {
        match request {
            Admin::Cluster => {
                let (version, nodes) =
                    (self.stored.clone().unwrap_or_default().version, self.nodes.values().map(NodeEntry::of));
                return json!(ClusterFacts {
                    version,
                    stored_endpoint: "api.test".to_owned(),
                    nodes: nodes.collect(),
                    ..ClusterFacts::default()
                });
            }
            Admin::Invite { .. } => return json!(Invitation::default()),
            Admin::ForeseeDrains(_) => return json!(Obstacles::default()),
            Admin::Await(_) => return json!([]),
            Admin::Drain(names) => {
                for name in names {
                    if self.node(name)["spec"]["unschedulable"] != true {
                        self.cordon(name);
                        self.node(name)["metadata"]["annotations"][CORDONED] = "now".into();
                    }
                }
                return json!([]);
            }
            Admin::Uncordon(names) => {
                for name in names {
                    let node = self.node(name);
                    if node["metadata"]["annotations"].as_object_mut().and_then(|all| all.remove(CORDONED)).is_some() {
                        node["spec"]["unschedulable"] = false.into();
                    }
                }
            }
            Admin::Mark(markings) => markings.iter().for_each(|marking| marking.apply(self.node(&marking.node))),
            Admin::Remember | Admin::Revoke { .. } => {}
            _ => self.forbid(true, "`apply` asked for what this cluster has no need of"),
        }
        Value::Null
    }

    fn machine(&mut self, name: &str) -> &mut Machine {
        self.machines.entry(name.to_owned()).or_default()
    }

    fn node(&mut self, name: &str) -> &mut Value {
        self.nodes.entry(name.to_owned()).or_default()
    }

    fn forbid(&mut self, has_happened: bool, harm: &str) {
        self.harms.extend(has_happened.then(|| harm.to_owned()));
    }
}

fn max_pods(task: &Task) -> Value {
    let kubelet = task.read(Catalog::embedded().release(Catalog::NEWEST)).documents.kubelet;
    kubelet.map(|it| it.written.to_json()["maxPods"].take()).unwrap_or_default()
}
