//! What a cluster lacks of its Inventory. It is read off the hosts each time, so a command that was cut short resumes
//! when it is run again, from anywhere.

use std::collections::{HashMap, HashSet};

use kubewright_catalog::{Minor, Version};
use kubewright_check::change::{HOST_UNFIT, NEEDS_UPGRADE, UPGRADE_SKEW, WRONG_HOST};
use kubewright_config::inventory::{Host, Role};
use kubewright_model::kubelet::KUBELET_SKEW;

use super::{ClusterFacts, HostFacts, HostState, KubeletSupplier, Marking, NodeEntry, Refusal, Wanted};
use crate::host::has_masks;
use crate::versions::is_same;
use crate::words::listed;

/// Hosts are given by their place in the Inventory.
#[derive(Debug, Clone, Default)]
pub struct Agenda {
    /// That of the cluster at the end.
    pub version: Version,
    /// The one that starts the cluster, if there is none yet.
    pub first: Option<usize>,
    /// Control planes come before workers, here and in `newcomers`.
    pub members: Vec<usize>,
    /// Those that join.
    pub newcomers: Vec<usize>,
    pub upgrades: Vec<Upgrade>,
    /// An upgrade has reached only some control planes, and no setting can change until it has ended.
    pub is_between_versions: bool,
    pub markings: Vec<Marking>,
    /// Nodes that an earlier run drained, and left cordoned.
    pub drained: Vec<String>,
    pub notes: Vec<String>,
    pub refusals: Vec<Refusal>,
}

/// One step of the way to the file's version.
#[derive(Debug, Clone)]
pub struct Upgrade {
    pub version: Version,
    pub kubelets: Vec<KubeletMove>,
}

#[derive(Debug, Clone)]
pub struct KubeletMove {
    pub host: usize,
    pub from: Version,
    pub to: Version,
    pub was_ready: bool,
}

impl KubeletMove {
    /// A kubelet does not take over the Pods of another minor release's.
    pub fn drains(&self) -> bool {
        self.from.minor != self.to.minor
    }
}

type Nodes<'a> = HashMap<&'a str, &'a NodeEntry>;

impl Agenda {
    /// `facts` are in the order of the hosts. `cluster` is `None` if no control plane of theirs is a node yet.
    pub fn new(wanted: &Wanted, facts: &[HostFacts], cluster: Option<&ClusterFacts>) -> Self {
        let hosts = &wanted.inventory.hosts;
        let mut order: Vec<_> = (0..hosts.len().min(facts.len())).collect();
        order.sort_by_key(|at| hosts[*at].role);
        let (members, newcomers) = order.into_iter().partition(|at| facts[*at].member().is_some());
        let version = wanted.version().or(cluster.map(|cluster| cluster.version.clone()));
        let mut agenda = Self { members, newcomers, version: version.clone().unwrap_or_default(), ..Self::default() };
        match cluster {
            Some(cluster) => agenda.follow(wanted, facts, cluster),
            None if version.is_none() => {
                agenda.refuse(&NEEDS_UPGRADE, "a new cluster needs a ClusterConfiguration with a kubernetesVersion");
                return agenda;
            }
            None => agenda.choose_first(wanted, facts),
        }
        for at in Vec::from_iter(agenda.first.iter().chain(&agenda.newcomers).copied()) {
            agenda.require_fit(wanted, &hosts[at], &facts[at]);
        }
        for (at, version) in agenda.upgrades.clone().iter().flat_map(|it| &it.kubelets).map(|it| (it.host, &it.to)) {
            agenda.require_kubelet(wanted, &hosts[at], &facts[at], version);
        }
        agenda
    }

    /// That of hosts which are only to get their programs and files.
    pub fn of_bare_hosts(wanted: &Wanted, facts: &[HostFacts], places: &[usize], version: Version) -> Self {
        let mut agenda = Self { version, newcomers: places.to_vec(), ..Self::default() };
        places.iter().for_each(|at| agenda.require_fit(wanted, &wanted.inventory.hosts[*at], &facts[*at]));
        agenda
    }

    fn refuse(&mut self, rule: &kubewright_check::Rule, message: impl Into<String>) {
        self.refusals.push(Refusal::new(rule, message));
    }

    fn choose_first(&mut self, wanted: &Wanted, facts: &[HostFacts]) {
        let hosts = &wanted.inventory.hosts;
        let is_begun = |at: &usize| facts[*at].state == HostState::Initialising;
        let is_named = |at: &usize| wanted.named_host().is_some_and(|named| named.name == hosts[*at].name);
        let place = self.newcomers.iter().position(is_begun).or(self.newcomers.iter().position(is_named));
        self.first = (!self.newcomers.is_empty()).then(|| self.newcomers.remove(place.unwrap_or(0)));
        self.refuse_unfinished_inits(hosts, facts);
        if has_masks(&wanted.documents) {
            let reason = "which stand for those of the cluster that it was exported from; write them in";
            self.refuse(&HOST_UNFIT, format!("the file has masked values, {reason}"));
        }
    }

    fn refuse_unfinished_inits(&mut self, hosts: &[Host], facts: &[HostFacts]) {
        let begun = self.newcomers.iter().filter(|at| facts[**at].state == HostState::Initialising);
        for name in Vec::from_iter(begun.map(|at| &hosts[*at].name)) {
            self.refuse(&WRONG_HOST, format!("{name} has begun a cluster of its own; run `kubewright reset` there"));
        }
    }

    fn follow(&mut self, wanted: &Wanted, facts: &[HostFacts], cluster: &ClusterFacts) {
        let hosts = &wanted.inventory.hosts;
        let nodes: Nodes<'_> = cluster.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
        let listed_names: HashSet<_> = hosts.iter().map(|host| host.name.as_str()).collect();
        let strangers: Vec<_> =
            cluster.nodes.iter().filter(|node| !listed_names.contains(node.name.as_str())).collect();
        if !strangers.is_empty() {
            let names = listed(strangers.iter().map(|node| &node.name));
            self.notes
                .push(format!("not in the Inventory, and left as they are: {names}; `node remove` takes a node out"));
        }
        self.refuse_unfinished_inits(hosts, facts);
        for at in self.newcomers.clone().into_iter().filter(|at| facts[*at].state == HostState::Bare) {
            let name = &hosts[at].name;
            if nodes.get(name.as_str()).is_some_and(|node| node.is_ready || node.role == Role::ControlPlane) {
                let way_out = format!("if its old machine is gone, run `kubewright node remove {name} --dead` first");
                self.refuse(&WRONG_HOST, format!("the cluster has a Node {name}, and this host is no node; {way_out}"));
            }
        }
        for host in self.members.iter().map(|at| &hosts[*at]) {
            match nodes.get(host.name.as_str()) {
                None => {
                    self.notes.push(format!("{} has no Node; restarting its kubelet registers it again", host.name))
                }
                Some(node) => {
                    self.markings.extend(Marking::of(host, node));
                    self.drained.extend(node.is_drained.then(|| host.name.clone()));
                }
            }
        }
        if self.version < cluster.version && !is_same(&self.version, &cluster.version) {
            let running = &cluster.version;
            return self.refuse(
                &NEEDS_UPGRADE,
                format!(
                    "kubernetesVersion is behind the cluster, which runs {running}; write that, or leave the field out"
                ),
            );
        }
        self.plan_upgrades(wanted, facts, cluster, &nodes);
        let moves = !is_same(&self.version, &cluster.version);
        for node in strangers.iter().filter(|node| moves && node.role == Role::ControlPlane) {
            self.refuse(
                &UPGRADE_SKEW,
                format!("the control plane {} is not in the Inventory, and would be left behind", node.name),
            );
        }
    }

    fn plan_upgrades(&mut self, wanted: &Wanted, facts: &[HostFacts], cluster: &ClusterFacts, nodes: &Nodes<'_>) {
        let (stored, hosts) = (&cluster.version, &wanted.inventory.hosts);
        let is_behind = |own: &Version, other: &Version| own < other && !is_same(own, other);
        let mut running = self.members.iter().filter_map(|at| facts[*at].member()?.version.as_ref());
        self.is_between_versions = running.any(|own| is_behind(own, stored));
        let mut way = vec![stored.clone()];
        way.extend((stored.minor.saturating_add(1)..self.version.minor).map(|minor| wanted.stop_at(Minor(minor))));
        way.extend(is_behind(stored, &self.version).then(|| self.version.clone()));

        let present = |at: &usize| {
            nodes.get(hosts[*at].name.as_str()).and_then(|it| Some((*at, it.kubelet.clone()?, it.is_ready)))
        };
        let mut kubelets: Vec<_> = self.members.iter().filter_map(present).collect();
        for (step, version) in way.iter().enumerate() {
            let mut moves = Vec::new();
            for (host, from, was_ready) in &mut kubelets {
                let to = wanted.kubelet_order(&hosts[*host], version).version;
                // A patch release that a later step passes anyway is no stop for a kubelet.
                let is_passed = step + 1 < way.len() && (from.minor == to.minor || version.minor == self.version.minor);
                if is_behind(from, &to) && !is_passed {
                    moves.push(KubeletMove {
                        host: *host,
                        from: std::mem::replace(from, to.clone()),
                        to,
                        was_ready: *was_ready,
                    });
                }
            }
            if step > 0 || self.is_between_versions || !moves.is_empty() {
                self.upgrades.push(Upgrade { version: version.clone(), kubelets: moves });
            }
        }
        let version = self.version.clone();
        for (at, held, _) in
            kubelets.iter().filter(|(_, held, _)| held.minor < version.minor.saturating_sub(KUBELET_SKEW))
        {
            let name = &hosts[*at].name;
            self.refuse(&UPGRADE_SKEW, format!("{name} holds its kubelet at {held}, too far behind {version}"));
        }
    }

    fn require_fit(&mut self, wanted: &Wanted, host: &Host, facts: &HostFacts) {
        let (name, version) = (&host.name, wanted.kubelet_order(host, &self.version).version);
        if !facts.has_systemd {
            self.refuse(&HOST_UNFIT, format!("systemd does not run {name}"));
        }
        if facts.kubelet.as_ref().is_none_or(|own| !is_same(own, &version)) {
            self.require_kubelet(wanted, host, facts, &version);
        }
        let is_supplied = wanted.supplies(&self.version, &facts.architecture).iter().any(|it| it.name == "containerd");
        if !facts.has_runtime && !facts.has_package_manager && !is_supplied {
            let way_out = "put containerd and runc beside the kubelet in `kubelet.binaries`";
            self.refuse(&HOST_UNFIT, format!("{name} has no container runtime, and neither apt nor dnf; {way_out}"));
        }
    }

    fn require_kubelet(&mut self, wanted: &Wanted, host: &Host, facts: &HostFacts, version: &Version) {
        let (name, architecture) = (&host.name, &facts.architecture);
        let lack = match wanted.kubelet_order(host, version).supplier {
            KubeletSupplier::Packages { .. } if !facts.has_package_manager => {
                "it has neither apt nor dnf; set `kubelet.binaries`".to_owned()
            }
            KubeletSupplier::Operator
                if wanted.supplies(version, architecture).iter().all(|it| it.name != "kubelet") =>
            {
                let folder = wanted.inventory.kubelet.binaries.trim_end_matches('/');
                format!("there is no {folder}/{version}/{architecture}/kubelet")
            }
            KubeletSupplier::Packages { .. } | KubeletSupplier::Operator => return,
        };
        self.refuse(&HOST_UNFIT, format!("{name} needs the kubelet of {version}, and {lack}"));
    }
}

/// The hosts that are not what the Inventory says. Nothing else is asked of any while there is one.
pub fn misplaced<'a>(hosts: impl Iterator<Item = (&'a Host, &'a HostFacts)> + Clone) -> Vec<Refusal> {
    let members = hosts.clone().filter_map(|(host, facts)| Some((host, facts.member()?)));
    let control_planes: Vec<_> = members.filter(|(_, member)| member.role == Role::ControlPlane).collect();
    let peers = |own: &super::Member| control_planes.iter().filter(|(_, other)| other.shares_cluster_with(own)).count();
    let reference = control_planes.iter().rev().max_by_key(|(_, member)| peers(member));
    let (mut refusals, mut machines) = (Vec::new(), HashMap::new());
    for (host, facts) in hosts {
        let (name, address) = (&host.name, &host.address);
        let fault = match (machines.insert(&facts.identity, name), facts.member(), reference) {
            (Some(other), ..) => format!("is the same machine as {other}"),
            (_, None, _) => continue,
            (_, Some(_), None) => {
                "is a node of a cluster, and no host of the Inventory is a control plane of one".to_owned()
            }
            (_, Some(own), Some((first, theirs))) if !own.shares_cluster_with(theirs) => {
                format!("belongs to another cluster than {}", first.name)
            }
            (_, Some(own), _) if own.name != *name => format!("is the node {}", own.name),
            (_, Some(own), _) if own.role != host.role => {
                format!("is a {}, and a node keeps its role for life", own.role)
            }
            _ => continue,
        };
        refusals.push(Refusal::new(&WRONG_HOST, format!("{name} at {address} {fault}")));
    }
    refusals
}
