//! Cluster API's objects, mapped onto kubeadm's documents.

mod convert;
mod fields;
mod links;

use kubewright_catalog::Minor;
use kubewright_config::{duplicate_keys, rule};
use kubewright_finding::Finding;
use kubewright_yaml::{Document, Node, Value};

pub(crate) use self::convert::FROM_CLUSTER;
pub(crate) use self::fields::REFUSED;
pub(super) use self::fields::reword;
pub(crate) use self::links::references;
use self::links::{Links, Use};
use super::{Doubt, Unit, characters, marks, text};
use crate::{ClusterApi, Command, MachineRole, Origin};

/// The kinds that hold a kubeadm config: their group, and where in them the config is.
const HOLDERS: [(&str, &str, &str); 4] = [
    ("KubeadmControlPlane", "controlplane.cluster.x-k8s.io", "spec.kubeadmConfigSpec"),
    ("KubeadmControlPlaneTemplate", "controlplane.cluster.x-k8s.io", "spec.template.spec.kubeadmConfigSpec"),
    ("KubeadmConfig", "bootstrap.cluster.x-k8s.io", "spec"),
    ("KubeadmConfigTemplate", "bootstrap.cluster.x-k8s.io", "spec.template.spec"),
];

/// A version of Cluster API's own API.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Api {
    V1Beta1,
    V1Beta2,
}

impl Api {
    fn name(self) -> &'static str {
        match self {
            Self::V1Beta1 => "v1beta1",
            Self::V1Beta2 => "v1beta2",
        }
    }

    /// The oldest Kubernetes that a Cluster API with this version deploys.
    fn oldest(self) -> Minor {
        match self {
            Self::V1Beta1 => Minor(18),
            Self::V1Beta2 => Minor(22),
        }
    }
}

/// One unit for each object and each cluster or version that uses it.
///
/// `borrowed` objects are of other files. They give their links, and are checked where they stand.
pub(super) fn units(documents: &[Document], borrowed: &[Document], findings: &mut Vec<Finding>) -> Vec<Unit> {
    let links = Links::new(documents.iter().chain(borrowed).map(|document| &document.root));
    let mut units = Vec::new();
    for document in documents {
        let object = &document.root;
        let Some((_, group, path)) = HOLDERS.iter().find(|(kind, ..)| *kind == text(object, "kind")) else { continue };
        let Some(api) = api_of(object, group, findings) else { continue };
        let (start, uses) = (findings.len(), links.uses(object));
        let doubt = if is_patch(object, &uses) { Doubt::FRAGMENT } else { Doubt::NONE };
        findings.extend(duplicate_keys(document));
        let nothing = Node { value: Value::Null, span: object.closest("kind").0.span.clone() };
        let spec = object.at(*path).unwrap_or(&nothing);
        characters::find(spec, findings);
        fields::check_spec(object, path, findings);
        for used in uses {
            let mut unit = unit(object, spec, api, used, findings);
            unit.doubt(doubt);
            units.push(unit);
        }
        doubt.temper(findings, start);
    }
    units
}

/// Whether an object holds a kubeadm config.
pub(crate) fn holds_config(object: &Node) -> bool {
    HOLDERS
        .iter()
        .any(|(kind, group, _)| text(object, "kind") == *kind && text(object, "apiVersion").starts_with(group))
}

/// Whether an object holds a kubeadm config, or may lead to one that does.
pub(crate) fn is_linkable(object: &Node) -> bool {
    holds_config(object) || text(object, "apiVersion").starts_with("cluster.x-k8s.io/")
}

/// Whether an object shows, by itself, that it is a patch for another.
fn is_patch(object: &Node, uses: &[Use<'_>]) -> bool {
    let has = |key| object.at("spec").and_then(|spec| spec.get(key)).is_some();
    let file = object.span.file();
    let is_named_so = marks::says_patch(kubewright_render::paths::file_name(file)) || marks::in_patches_folder(file);
    let lacks_what_all_have = match text(object, "kind") {
        // The management cluster refuses a control plane that lacks either.
        "KubeadmControlPlane" => {
            !has("version") && object.at("metadata.name").is_some() || is_named_so && !has("machineTemplate")
        }
        _ => is_named_so && uses.iter().all(|used| used.version.is_none() && !used.patched),
    };
    lacks_what_all_have || has_directive(object)
}

fn has_directive(node: &Node) -> bool {
    let mut children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    node.get("$patch").is_some() || children.any(has_directive)
}

fn api_of(object: &Node, group: &str, findings: &mut Vec<Finding>) -> Option<Api> {
    let written = object.get("apiVersion")?;
    let version = written.as_str()?.strip_prefix(group)?.strip_prefix('/')?;
    let api = [Api::V1Beta1, Api::V1Beta2].into_iter().find(|api| api.name() == version);
    if api.is_none() {
        let message = format!("{group}/{version} is not a version that kubewright reads, so this was not checked");
        let help = "move to v1beta1 or v1beta2; current releases of Cluster API serve no other";
        findings.push(Finding::warning(rule::API_VERSION, written.span.clone(), message).help(help));
    }
    api
}

fn unit(object: &Node, spec: &Node, api: Api, used: Use<'_>, findings: &mut Vec<Finding>) -> Unit {
    let metadata =
        |key| used.metadata.iter().filter_map(|from| from.get(key)).flat_map(Node::entries).cloned().collect();
    let replicas = used.replicas.and_then(|node| node.to_json().as_i64());
    let facts = ClusterApi {
        role: used.role,
        object: object.clone(),
        spec: spec.clone(),
        annotations: metadata("annotations"),
        labels: metadata("labels"),
        metadata_complete: used.cluster.is_some() || text(object, "kind") == "KubeadmControlPlane",
        replicas,
        is_v1beta2: api == Api::V1Beta2,
        cluster: used.cluster.cloned(),
    };
    let mut unit = Unit {
        documents: convert::documents(&facts, api, findings),
        minors: Some(api.oldest()..=Minor(u16::MAX)),
        ..Unit::default()
    };
    unit.set_version(used.version.or_else(|| spec.at("clusterConfiguration.kubernetesVersion")));
    unit.context.hidden = used.patched.then_some("a ClusterClass patch");
    unit.context.commands = match used.role {
        MachineRole::Worker => vec![Command::Join],
        MachineRole::ControlPlane | MachineRole::Either => vec![Command::Init, Command::Join],
    };
    unit.context.origin = Origin::ClusterApi(Box::new(facts));
    unit
}
