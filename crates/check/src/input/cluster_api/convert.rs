//! Builds the v1beta4 documents that Cluster API would hand to kubeadm, with every value still in its place.

use kubewright_config::{ApiVersion, FLAG_FIELDS, Kind, flag_map_to_list, has_placeholder, reshape_flags, rule};
use kubewright_finding::{Finding, Span};
use kubewright_yaml::{Document, Node, Value};

use super::{Api, fields};
use crate::{ClusterApi, MachineRole, POD_SUBNET, SERVICE_SUBNET};

const SECTIONS: [(&str, Kind); 3] =
    [("clusterConfiguration", Kind::Cluster), ("initConfiguration", Kind::Init), ("joinConfiguration", Kind::Join)];

/// What the controller copies from the Cluster where the config is silent, and the field of ClusterConfiguration.
pub(crate) const FROM_CLUSTER: [(&str, &str); 3] = [
    ("spec.clusterNetwork.pods.cidrBlocks", POD_SUBNET),
    ("spec.clusterNetwork.services.cidrBlocks", SERVICE_SUBNET),
    ("spec.clusterNetwork.serviceDomain", "networking.dnsDomain"),
];

pub(super) fn documents(object: &ClusterApi, api: Api, findings: &mut Vec<Finding>) -> Vec<Document> {
    let mut documents = Vec::new();
    for (key, kind) in SECTIONS {
        let written = object.spec.entry(key);
        let is_implied = kind == Kind::Cluster && object.role == MachineRole::ControlPlane;
        if written.is_none() && !is_implied || kind != Kind::Join && object.role == MachineRole::Worker {
            continue;
        }
        let place = written.map_or_else(|| object.span(), |entry| entry.key_span.clone());
        let section = written.map(|entry| &entry.value).filter(|section| !section.entries().is_empty());
        let mut root = section.cloned().unwrap_or_else(|| Node { value: Value::Map(Vec::new()), span: place.clone() });
        fields::keep_kubeadms(&mut root, key, api, findings);
        FLAG_FIELDS.iter().for_each(|path| flags_to_list(&mut root, path, api, findings));
        fill(&mut root, kind, object, &place);
        for (key, text) in [("apiVersion", ApiVersion::V1Beta4.name()), ("kind", kind.name())] {
            root.set(key, Node { value: Value::String(text.to_owned()), span: place.clone() });
        }
        documents.push(Document { root, duplicates: Vec::new() });
    }
    documents
}

fn flags_to_list(root: &mut Node, path: &str, api: Api, findings: &mut Vec<Finding>) {
    let key = root.closest(path).1.cloned();
    let (Some(flags), Some(key)) = (root.at_mut(path), key) else { return };
    let (wanted, help) = match (api, &flags.value) {
        (Api::V1Beta1, Value::Map(_)) => return flag_map_to_list(flags),
        (Api::V1Beta2, Value::List(_)) | (_, Value::Null) => return,
        (_, Value::String(text)) if has_placeholder(text) => return,
        (Api::V1Beta1, _) => ("a map", "write `FLAG: \"VALUE\"`; the list of names and values is v1beta2's"),
        (Api::V1Beta2, _) => ("a list", "write `- name: FLAG` with `value: \"VALUE\"`; the map is v1beta1's"),
    };
    let message = format!("`{path}` must be {wanted} in Cluster API {}", api.name());
    let repair = reshape_flags(flags, &key);
    findings.push(Finding::error(rule::WRONG_TYPE, key, message).label(fields::REFUSED).help(help).fix(repair));
    flags.value = Value::Unknown;
}

/// Adds what the controller adds.
fn fill(root: &mut Node, kind: Kind, object: &ClusterApi, place: &Span) {
    let unknown = || Node { value: Value::Unknown, span: place.clone() };
    let of_cluster = |path: &str| object.cluster.as_ref()?.at(path);
    let mut set_unless_written = |path: &str, value: Node| {
        if root.at(path).is_none_or(|written| written.is_null() || written.as_str() == Some("")) {
            root.set(path, value);
        }
    };
    let port = of_cluster("spec.clusterNetwork.apiServerPort").cloned();
    match kind {
        Kind::Cluster => {
            set_unless_written("controlPlaneEndpoint", unknown());
            for (from, to) in FROM_CLUSTER {
                match of_cluster(from) {
                    Some(value) => set_unless_written(to, joined(value)),
                    None if object.cluster.is_none() => set_unless_written(to, unknown()),
                    None => {}
                }
            }
        }
        Kind::Join => {
            if object.role == MachineRole::ControlPlane {
                set_unless_written("controlPlane", Node { value: Value::Map(Vec::new()), span: place.clone() });
                port.into_iter().for_each(|port| set_unless_written("controlPlane.localAPIEndpoint.bindPort", port));
            }
            root.set("discovery", unknown());
        }
        _ => port.into_iter().for_each(|port| set_unless_written("localAPIEndpoint.bindPort", port)),
    }
}

/// A list of CIDRs as kubeadm takes it: one string with commas.
fn joined(value: &Node) -> Node {
    let Some(first) = value.items().first() else {
        return Node {
            value: value.as_str().map_or(Value::Null, |text| Value::String(text.to_owned())),
            span: value.span.clone(),
        };
    };
    let blocks: Vec<_> = value.items().iter().filter_map(Node::as_str).collect();
    let last = value.items().last().unwrap_or(first);
    Node { value: Value::String(blocks.join(",")), span: first.span.through(&last.span) }
}
