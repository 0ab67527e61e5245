//! Fills the model from a tree that fits its schema, with kubeadm's defaults.

use kubewright_finding::Finding;
use kubewright_yaml::{Node, Value};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::Reading;
use super::header::Header;
use crate::{
    ClusterConfiguration, DEFAULT_API_PORT, Doc, InitConfiguration, JoinConfiguration, Kind, LocalEtcd,
    NodeRegistration, ResetConfiguration, normalize_socket, rule,
};

pub(super) fn store(header: Header, written: Node, templated: bool, reading: &mut Reading) {
    let Reading { documents, findings, .. } = reading;
    let doc = Doc { value: known(&written), api: header.api, written, templated };
    match header.kind {
        Kind::Init => documents.init = Some(typed(doc, finish_init, findings)),
        Kind::Cluster => documents.cluster = Some(typed(doc, finish_cluster, findings)),
        Kind::Join => documents.join = Some(typed(doc, finish_join, findings)),
        Kind::Reset => documents.reset = Some(typed(doc, finish_reset, findings)),
        Kind::Upgrade => documents.upgrade = Some(typed(doc, |_| (), findings)),
        Kind::Kubelet => documents.kubelet = Some(doc),
        Kind::KubeProxy => documents.kube_proxy = Some(doc),
    }
}

/// The tree as JSON, without nulls and unknown values.
fn known(node: &Node) -> Json {
    let is_known = |node: &Node| !matches!(node.value, Value::Null | Value::Unknown);
    match &node.value {
        Value::List(items) => items.iter().filter(|item| is_known(item)).map(known).collect(),
        Value::Map(entries) => {
            let kept = entries.iter().filter(|entry| is_known(&entry.value));
            kept.map(|entry| (entry.key.clone(), known(&entry.value))).collect()
        }
        _ => node.to_json(),
    }
}

/// Go cannot tell an empty string or list from an absent one, and defaults both. Only taints tell them apart.
fn drop_empty(json: &mut Json) {
    match json {
        Json::Object(fields) => {
            fields.retain(|name, value| {
                *value != "" && (name == "taints" || !value.as_array().is_some_and(Vec::is_empty))
            });
            fields.values_mut().for_each(drop_empty);
        }
        Json::Array(items) => items.iter_mut().for_each(drop_empty),
        _ => {}
    }
}

fn typed<T: DeserializeOwned + Default>(mut doc: Doc<Json>, finish: fn(&mut T), findings: &mut Vec<Finding>) -> Doc<T> {
    drop_empty(&mut doc.value);
    let mut value = T::deserialize(&doc.value).unwrap_or_else(|_| {
        // serde's message may quote a secret.
        findings.push(Finding::error(
            rule::WRONG_TYPE,
            doc.span("kind"),
            "a field has a type that kubewright cannot read",
        ));
        T::default()
    });
    finish(&mut value);
    Doc { value, api: doc.api, written: doc.written, templated: doc.templated }
}

fn finish_cluster(cluster: &mut ClusterConfiguration) {
    // kubeadm does this before it validates them, and not for those of etcd.
    cluster.api_server.cert_sans.iter_mut().for_each(|name| *name = name.to_lowercase());
    if cluster.etcd.external.is_none() {
        cluster.etcd.local.get_or_insert_with(LocalEtcd::default);
    }
}

fn finish_init(init: &mut InitConfiguration) {
    finish_node(&mut init.node_registration);
    finish_port(&mut init.local_api_endpoint.bind_port);
}

fn finish_join(join: &mut JoinConfiguration) {
    finish_node(&mut join.node_registration);
    if let Some(control_plane) = &mut join.control_plane {
        finish_port(&mut control_plane.local_api_endpoint.bind_port);
    }
    if let Some(by_token) = &join.discovery.bootstrap_token
        && join.discovery.tls_bootstrap_token.is_empty()
    {
        join.discovery.tls_bootstrap_token = by_token.token.clone();
    }
    if let Some(file) = &mut join.discovery.file
        && let Some(path) = file.kube_config_path.strip_prefix("file://")
    {
        file.kube_config_path = path.to_owned();
    }
}

fn finish_reset(reset: &mut ResetConfiguration) {
    reset.cri_socket = normalize_socket(&reset.cri_socket);
}

fn finish_node(node: &mut NodeRegistration) {
    node.name = node.name.trim().to_lowercase();
    node.cri_socket = normalize_socket(&node.cri_socket);
}

fn finish_port(port: &mut i32) {
    if *port == 0 {
        *port = DEFAULT_API_PORT.into();
    }
}
