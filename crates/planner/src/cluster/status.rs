//! `status`: how each host and etcd are, and for each problem the command that mends it.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use kubewright_catalog::Version;
use kubewright_config::inventory::{Host, Role};
use kubewright_model::timers::Upkeep;
use serde::{Deserialize, Serialize};

use super::{ClusterFacts, HostFacts, HostState, NodeEntry, misplaced};
use crate::versions::is_same;

const FEWEST_DAYS: i64 = 30;
const FULLEST_PERCENT: u64 = 80;

/// How one host is. It needs no API server.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    pub facts: HostFacts,
    pub components: Vec<ComponentHealth>,
    pub expiries: Vec<(String, Timestamp)>,
    pub unfinished: Option<String>,
    /// A restore or a rotation that has not ended, and the command that resumes it.
    pub under_way: Option<(String, String)>,
    pub upkeep: Upkeep,
    /// On a control plane that can reach a member.
    pub etcd: Option<Etcd>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ComponentHealth {
    pub name: String,
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Etcd {
    pub members: Vec<EtcdMember>,
    /// In bytes. That of an external etcd is not known.
    pub quota: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EtcdMember {
    pub name: String,
    pub is_leader: bool,
    pub is_learner: bool,
    /// In bytes.
    pub size: u64,
    pub alarms: Vec<String>,
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The stored one, if an API server answers.
    pub version: Option<Version>,
    pub nodes: Vec<NodeStatus>,
    pub etcd: Option<Etcd>,
    /// How many of etcd's members may stop. It is negative if the quorum is lost.
    pub etcd_spare: Option<i64>,
    pub problems: Vec<Problem>,
    #[serde(skip)]
    inventory: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeStatus {
    pub name: String,
    pub role: Role,
    pub state: String,
    pub kubelet: Option<Version>,
    pub control_plane: Option<Version>,
    pub components: Vec<ComponentHealth>,
    /// Each certificate with the days that it has left, the fewest first.
    pub days_left: Vec<(String, i64)>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Problem {
    /// A node's name, `etcd` or `cluster`.
    pub subject: String,
    pub message: String,
    pub remedy: String,
}

impl Status {
    /// `healths` are in the order of the hosts. `inventory` is the path of the file that lists them, if one does.
    pub fn new(
        hosts: &[Host],
        healths: &[Result<Health, String>],
        cluster: Result<&ClusterFacts, String>,
        inventory: Option<&str>,
        now: Timestamp,
    ) -> Self {
        let version = cluster.as_ref().ok().map(|it| it.version.clone());
        let mut status = Self { version, inventory: inventory.map(str::to_owned), ..Self::default() };
        let entries = cluster.as_ref().map_or(&[][..], |cluster| &cluster.nodes);
        let nodes: HashMap<_, _> = entries.iter().map(|node| (&node.name, node)).collect();
        match &cluster {
            Err(reason) => status.problem(
                "cluster",
                format!("no API server answers: {reason}"),
                format!("{} if a change broke it", status.command("rollback", " --all-nodes")),
            ),
            Ok(ClusterFacts { endpoint, detour: Some(_), .. }) => {
                status.problem(
                    "cluster",
                    format!("its endpoint {endpoint} does not answer"),
                    "bring its balancer or its host back",
                );
            }
            Ok(_) => {}
        }
        let answered =
            hosts.iter().zip(healths).filter_map(|(host, health)| Some((host, &health.as_ref().ok()?.facts)));
        for refusal in misplaced(answered).into_iter().filter(|_| cluster.is_ok()) {
            status.problem("cluster", refusal.message, "mend its entry in the Inventory");
        }
        for (host, health) in hosts.iter().zip(healths) {
            status.add_host(host, health, nodes.get(&host.name).copied(), now);
        }
        let names: HashSet<_> = hosts.iter().map(|host| &host.name).collect();
        for node in entries.iter().filter(|node| !names.contains(&node.name)) {
            status.nodes.push(NodeStatus {
                name: node.name.clone(),
                role: node.role,
                state: state(node),
                kubelet: node.kubelet.clone(),
                ..NodeStatus::default()
            });
            if node.is_linux {
                status.problem(
                    &node.name,
                    "it is not in the Inventory",
                    format!("add it, or {}", status.command(&format!("node remove {}", node.name), "")),
                );
            }
        }
        let answers = Vec::from_iter(
            hosts.iter().zip(healths).filter_map(|(host, it)| Some((host.name.as_str(), it.as_ref().ok()?))),
        );
        let under_way =
            std::collections::BTreeSet::from_iter(answers.iter().filter_map(|(_, it)| it.under_way.as_ref()));
        under_way.into_iter().for_each(|(what, remedy)| status.problem("cluster", what, remedy));
        let upkeeps = Vec::from_iter(answers.iter().map(|(name, it)| (*name, &it.upkeep)));
        status.problems.extend(super::upkeep::problems(&upkeeps, &status.command("backup create", ""), now));
        let serving = |etcd: &&Etcd| etcd.members.iter().filter(|member| member.fault.is_none()).count();
        status.add_etcd(healths.iter().flatten().filter_map(|health| health.etcd.as_ref()).max_by_key(serving));
        status
    }

    /// A command for the same hosts. It ends in `otherwise` where no Inventory lists them.
    fn command(&self, words: &str, otherwise: &str) -> String {
        let hosts = self.inventory.as_ref().map_or(otherwise.to_owned(), |path| format!(" --config {path}"));
        format!("`kubewright {words}{hosts}`")
    }

    fn apply(&self) -> String {
        self.command("apply", " --config FILE --all-nodes")
    }

    fn remove_dead(&self, name: &str) -> String {
        self.command(&format!("node remove {name} --dead"), "")
    }

    fn problem(&mut self, subject: &str, message: impl Into<String>, remedy: impl Into<String>) {
        self.problems.push(Problem { subject: subject.to_owned(), message: message.into(), remedy: remedy.into() });
    }

    fn add_host(&mut self, host: &Host, health: &Result<Health, String>, node: Option<&NodeEntry>, now: Timestamp) {
        let name = &host.name;
        let mut row = NodeStatus {
            name: name.clone(),
            role: host.role,
            state: node.map_or("unknown".to_owned(), state),
            kubelet: node.and_then(|node| node.kubelet.clone()),
            ..NodeStatus::default()
        };
        match health {
            Err(reason) => {
                row.state = "unreachable".to_owned();
                self.problem(name, reason, format!("bring it back or, if it is gone, {}", self.remove_dead(name)));
            }
            Ok(Health {
                facts: HostFacts { state: HostState::Member(member), .. },
                components,
                expiries,
                unfinished,
                ..
            }) => {
                let days = |at: &Timestamp| at.duration_since(now).as_secs().div_euclid(86_400);
                row.days_left = expiries.iter().map(|(name, at)| (name.clone(), days(at))).collect();
                row.days_left.sort_by_key(|(_, days)| *days);
                (row.components, row.control_plane) = (components.clone(), member.version.clone());
                unfinished
                    .iter()
                    .for_each(|it| self.problem(name, it, format!("{}, or `kubewright rollback` there", self.apply())));
                self.judge_member(&row, node);
            }
            Ok(_) => {
                row.state = "not joined".to_owned();
                self.problem(name, "it is not a node yet", self.apply());
            }
        }
        self.nodes.push(row);
    }

    fn judge_member(&mut self, row: &NodeStatus, node: Option<&NodeEntry>) {
        let (name, stored) = (&row.name, self.version.clone());
        for ComponentHealth { name: component, fault } in &row.components {
            let remedy = match component.as_str() {
                "kubelet" | "runtime" => {
                    "`systemctl status kubelet containerd` there says why, and `restart` starts them"
                }
                _ => {
                    "`kubewright drift` there shows what has changed, and `kubewright rollback` undoes the last change"
                }
            };
            fault.iter().for_each(|fault| self.problem(name, format!("{component}: {fault}"), remedy));
        }
        if let Some((certificate, days)) = row.days_left.first().filter(|(_, days)| *days < FEWEST_DAYS) {
            let when = if *days < 0 { "has run out".to_owned() } else { format!("runs out in {days} days") };
            let remedy = self.command(if certificate.ends_with("ca") { "rotate ca" } else { "rotate certs" }, "");
            self.problem(name, format!("the certificate {certificate} {when}"), remedy);
        }
        if let Some((own, stored)) =
            row.control_plane.as_ref().zip(stored.as_ref()).filter(|(own, it)| own < it && !is_same(own, it))
        {
            self.problem(
                name,
                format!("it runs {own}, and the upgrade to {stored} has not reached it"),
                self.inventory
                    .as_ref()
                    .map_or(format!("`kubewright upgrade apply {stored} --all-nodes`"), |_| self.apply()),
            );
        }
        match node {
            None if stored.is_some() => self.problem(name, "it has no Node", "`systemctl restart kubelet` there"),
            Some(node) if node.is_drained => self.problem(
                name,
                "it is drained for work that has not finished",
                format!("{}, or `kubectl uncordon {name}`", self.apply()),
            ),
            Some(node) if !node.is_ready => {
                self.problem(name, "its Node is not Ready", format!("`kubectl describe node {name}` says why"))
            }
            _ => {}
        }
    }

    fn add_etcd(&mut self, etcd: Option<&Etcd>) {
        let Some(etcd) = etcd else {
            return self.problem(
                "etcd",
                "no member answers",
                format!("{} gathers their logs", self.command("support-bundle --to FILE", "")),
            );
        };
        let voters = etcd.members.iter().filter(|member| !member.is_learner);
        let [all, serving] = [voters.clone().count(), voters.filter(|it| it.fault.is_none()).count()];
        let [all, serving] = [all, serving].map(|count| i64::try_from(count).unwrap_or_default());
        let spare = serving - (all / 2 + 1);
        if spare < 0 {
            self.problem(
                "etcd",
                "it has no quorum",
                format!("bring enough members back, or else {}", self.command("etcd recover", "")),
            );
        }
        for member in &etcd.members {
            let name = &member.name;
            if let Some(fault) = member.fault.as_ref().filter(|_| spare >= 0) {
                self.problem(
                    "etcd",
                    format!("the member {name} does not serve: {fault}"),
                    format!("bring it back, or {}", self.remove_dead(name)),
                );
            }
            if let Some(quota) = etcd.quota.filter(|quota| member.size >= quota / 100 * FULLEST_PERCENT) {
                let message =
                    format!("the member {name} has filled {}% of its quota", member.size / (quota / 100).max(1));
                self.problem(
                    "etcd",
                    message,
                    format!("{}, or raise `quota-backend-bytes`", self.command("etcd defrag", "")),
                );
            }
        }
        let alarms: std::collections::BTreeSet<_> = etcd.members.iter().flat_map(|member| &member.alarms).collect();
        for alarm in alarms {
            let remedy = if alarm == "NOSPACE" {
                self.command("etcd defrag", "")
            } else {
                "mend the cause, then `etcdctl alarm disarm`".to_owned()
            };
            self.problem("etcd", format!("it has raised the alarm {alarm}"), remedy);
        }
        let has_failed = |node: &&NodeStatus| node.components.iter().any(|it| it.name == "etcd" && it.fault.is_some());
        let strays = self
            .nodes
            .iter()
            .filter(has_failed)
            .filter(|node| spare >= 0 && etcd.members.iter().all(|it| it.name != node.name));
        for name in Vec::from_iter(strays.map(|node| node.name.clone())) {
            self.problem(&name, "it is no member of etcd any more", self.apply());
        }
        (self.etcd, self.etcd_spare) = (Some(etcd.clone()), Some(spare));
    }
}

fn state(node: &NodeEntry) -> String {
    format!("{}{}", if node.is_ready { "Ready" } else { "NotReady" }, if node.is_cordoned { ", cordoned" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Member;

    #[test]
    fn each_problem_is_found_and_a_sound_cluster_has_none() {
        let now = Timestamp::UNIX_EPOCH;
        let hosts =
            ["a", "b", "c"].map(|name| Host { name: name.to_owned(), role: Role::ControlPlane, ..Host::default() });
        let members =
            hosts.iter().map(|host| EtcdMember { name: host.name.clone(), size: 10, ..EtcdMember::default() });
        let etcd = Etcd { members: members.collect(), quota: Some(1000) };
        let sound = hosts.clone().map(|Host { name, role, .. }| {
            let state =
                HostState::Member(Member { name: name.clone(), role, authorities: vec![String::new()], version: None });
            let expiries = vec![("apiserver".to_owned(), now + jiff::SignedDuration::from_hours(24 * 90))];
            Health {
                facts: HostFacts { identity: name, state, ..HostFacts::default() },
                expiries,
                etcd: Some(etcd.clone()),
                ..Health::default()
            }
        });
        let nodes =
            hosts.iter().map(|host| NodeEntry { name: host.name.clone(), is_ready: true, ..NodeEntry::default() });
        let cluster = ClusterFacts { nodes: nodes.collect(), ..ClusterFacts::default() };
        let status = |change: &dyn Fn(&mut Health)| {
            let healths = sound.clone().map(|mut health| Ok((change(&mut health), health).1));
            Status::new(&hosts, &healths, Ok(&cluster), None, now)
        };
        let member = |health: &mut Health, at: usize, change: fn(&mut EtcdMember)| {
            change(&mut health.etcd.as_mut().unwrap().members[at])
        };
        assert_eq!((status(&|_| ()).problems.len(), status(&|_| ()).etcd_spare), (0, Some(1)));
        type Change<'a> = &'a dyn Fn(&mut Health);
        let changes: [(Change<'_>, _); 5] = [
            (&|it| it.expiries[0].1 = now + jiff::SignedDuration::from_hours(24 * 5), "runs out in 5 days"),
            (&|it| member(it, 0, |it| it.size = 900), "90% of its quota"),
            (&|it| member(it, 0, |it| it.alarms.push("NOSPACE".to_owned())), "alarm NOSPACE"),
            (&|it| member(it, 0, |it| it.fault = Some(String::new())), "does not serve"),
            (&|it| (0..2).for_each(|at| member(it, at, |it| it.fault = Some(String::new()))), "no quorum"),
        ];
        for (change, words) in changes {
            let problems = status(change).problems;
            assert!(!problems.is_empty() && problems.iter().all(|it| it.message.contains(words)), "{problems:?}");
        }
    }
}
