//! Which Cluster, and so which version, each of Cluster API's objects belongs to.

use std::collections::{BTreeSet, HashMap, HashSet};

use kubewright_yaml::Node;

use crate::MachineRole;
use crate::input::{items, text};

/// One use of an object that holds a kubeadm config.
#[derive(Clone)]
pub(super) struct Use<'a> {
    pub role: MachineRole,
    pub version: Option<&'a Node>,
    pub replicas: Option<&'a Node>,
    pub cluster: Option<&'a Node>,
    /// Each `metadata` whose labels and annotations reach the control plane object.
    pub metadata: Vec<&'a Node>,
    /// Its ClusterClass has patches that may change it.
    pub patched: bool,
}

/// Objects by the kind and name of something that they refer to.
type Index<'a> = HashMap<(&'a str, &'a str), Vec<&'a Node>>;

/// The references between the objects of a file.
pub(super) struct Links<'a> {
    /// Clusters, ClusterClasses and the owners of machines, by what they refer to.
    referrers: Index<'a>,
    /// Clusters, by their own name.
    clusters: Index<'a>,
}

const CLASS_TEMPLATES: [&str; 2] = ["spec.controlPlane.ref", "spec.controlPlane.templateRef"];
const WORKER_TEMPLATES: [&str; 2] = ["template.bootstrap.ref", "bootstrap.templateRef"];
const OWN_REFERENCES: [&str; 3] =
    ["spec.controlPlaneRef", "spec.template.spec.bootstrap.configRef", "spec.bootstrap.configRef"];

/// The kind and name of each config, control plane and ClusterClass that an object uses.
pub(crate) fn references(object: &Node) -> BTreeSet<(&str, &str)> {
    let workers = ["spec.workers.machineDeployments", "spec.workers.machinePools"].map(|path| items(object, path));
    let of_workers = workers.into_iter().flatten().flat_map(|class| WORKER_TEMPLATES.map(|path| class.at(path)));
    let references = OWN_REFERENCES.iter().chain(&CLASS_TEMPLATES).map(|path| object.at(*path)).chain(of_workers);
    let named = references.flatten().map(|reference| (text(reference, "kind"), text(reference, "name")));
    let classes =
        ["spec.topology.class", "spec.topology.classRef.name"].map(|path| ("ClusterClass", text(object, path)));
    named.chain(classes).filter(|(_, name)| !name.is_empty()).collect()
}

impl<'a> Links<'a> {
    pub(super) fn new(objects: impl Iterator<Item = &'a Node>) -> Self {
        let mut links = Self { referrers: Index::new(), clusters: Index::new() };
        for object in objects.filter(|object| text(object, "apiVersion").starts_with("cluster.x-k8s.io/")) {
            for key in references(object) {
                links.referrers.entry(key).or_default().push(object);
            }
            if text(object, "kind") == "Cluster" {
                links.clusters.entry(identity(object)).or_default().push(object);
            }
        }
        links
    }

    /// How `object` is used: at least once, and a worker's config once for each version.
    pub(super) fn uses(&self, object: &'a Node) -> Vec<Use<'a>> {
        let own = own_use(object);
        let mut uses = Vec::new();
        for referrer in find(&self.referrers, identity(object), object) {
            match text(referrer, "kind") {
                "Cluster" => uses.push(Use { cluster: Some(referrer), ..own.clone() }),
                "ClusterClass" => uses.extend(self.through_class(referrer, object, &own)),
                _ => uses.push(self.by_machines(referrer)),
            }
        }
        let mut versions = HashSet::new();
        uses.retain(|used| used.role != MachineRole::Worker || versions.insert(used.version.and_then(Node::as_str)));
        if uses.is_empty() { vec![own] } else { uses }
    }

    fn through_class(&self, class: &'a Node, template: &Node, own: &Use<'a>) -> Vec<Use<'a>> {
        let mut classed = Use { patched: may_patch(class, text(template, "kind")), ..own.clone() };
        classed.metadata.extend(class.at("spec.controlPlane.metadata"));
        let in_cluster = |cluster: &'a Node| Use {
            version: cluster.at("spec.topology.version"),
            replicas: cluster.at("spec.topology.controlPlane.replicas"),
            cluster: Some(cluster),
            metadata: classed
                .metadata
                .iter()
                .copied()
                .chain(cluster.at("spec.topology.controlPlane.metadata"))
                .collect(),
            ..classed
        };
        let uses: Vec<_> = find(&self.referrers, identity(class), class).map(in_cluster).collect();
        if uses.is_empty() { vec![classed] } else { uses }
    }

    /// The use by a Machine, or by the MachineDeployment, MachineSet or MachinePool that makes them.
    fn by_machines(&self, owner: &'a Node) -> Use<'a> {
        let labels = owner.at("metadata.labels");
        let is_control_plane = labels.is_some_and(|labels| labels.get("cluster.x-k8s.io/control-plane").is_some());
        Use {
            role: if is_control_plane { MachineRole::Either } else { MachineRole::Worker },
            version: owner.at("spec.template.spec.version").or_else(|| owner.at("spec.version")),
            replicas: None,
            cluster: find(&self.clusters, ("Cluster", text(owner, "spec.clusterName")), owner).next(),
            metadata: Vec::new(),
            patched: false,
        }
    }
}

/// What an object says of itself.
fn own_use(object: &Node) -> Use<'_> {
    let (role, metadata) = match text(object, "kind") {
        "KubeadmControlPlane" => (MachineRole::ControlPlane, object.get("metadata")),
        "KubeadmControlPlaneTemplate" => (MachineRole::ControlPlane, object.at("spec.template.metadata")),
        "KubeadmConfigTemplate" => (MachineRole::Worker, None),
        _ => (MachineRole::Either, None),
    };
    let (version, replicas) = (object.at("spec.version"), object.at("spec.replicas"));
    Use { role, version, replicas, cluster: None, metadata: metadata.into_iter().collect(), patched: false }
}

fn identity(object: &Node) -> (&str, &str) {
    (text(object, "kind"), text(object, "metadata.name"))
}

/// The objects under `key` that can be in the namespace of `near`.
fn find<'a>(index: &Index<'a>, key: (&'a str, &'a str), near: &'a Node) -> impl Iterator<Item = &'a Node> {
    let namespace = text(near, "metadata.namespace");
    index.get(&key).into_iter().flatten().copied().filter(move |other| {
        let theirs =
            other.at("spec.topology.classRef.namespace").and_then(Node::as_str).filter(|_| key.0 == "ClusterClass");
        let theirs = theirs.unwrap_or_else(|| text(other, "metadata.namespace"));
        namespace.is_empty() || theirs.is_empty() || namespace == theirs
    })
}

fn may_patch(class: &Node, kind: &str) -> bool {
    items(class, "spec.patches").iter().any(|patch| {
        let selects = |definition: &Node| text(definition, "selector.kind") == kind;
        patch.get("external").is_some() || items(patch, "definitions").iter().any(selects)
    })
}
