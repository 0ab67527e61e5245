//! Each setting that the file writes, against the one that the cluster runs with.

use std::collections::BTreeSet;

use kubewright_catalog::Version;
use kubewright_config::net::parse_endpoint;
use kubewright_config::{ClusterConfiguration, Doc, Documents, Kind};
use kubewright_finding::Span;
use kubewright_model::settings::{self, Setting, SettingScope, Settings};
use kubewright_render::{POD_COMPONENTS, Renderer, args_field};
use kubewright_yaml::{Node, Path};
use serde_json::{Value, json};

/// One setting of the file.
#[derive(Debug, Clone)]
pub struct Written {
    pub kind: Kind,
    pub setting: Setting,
    pub value: Value,
    pub span: Span,
    /// What the cluster has, if it has anything.
    pub in_cluster: Option<Value>,
    pub agrees: bool,
    pub reach: SettingScope,
}

/// Every setting that `file` writes. `shared` renders this node from the cluster's config, and `version` is what the
/// file's `kubernetesVersion` comes to.
pub fn compare(file: &Documents, version: &Version, shared: &Renderer<'_>) -> Vec<Written> {
    let mut found = file.cluster.as_ref().map(|doc| cluster_settings(doc, version, shared)).unwrap_or_default();
    if let Some(doc) = &file.kubelet {
        let render = |kubelet| Renderer { kubelet, ..shared.clone() }.kubelet_config();
        found.extend(component_settings(Kind::Kubelet, doc, shared.kubelet.as_ref(), render, shared));
    }
    if let Some(doc) = &file.kube_proxy {
        let render = |kube_proxy| Renderer { kube_proxy, ..shared.clone() }.kube_proxy_config();
        found.extend(component_settings(Kind::KubeProxy, doc, shared.kube_proxy.as_ref(), render, shared));
    }
    found.sort_by_key(|written| written.span.range().start);
    found
}

fn cluster_settings(doc: &Doc<ClusterConfiguration>, version: &Version, shared: &Renderer<'_>) -> Vec<Written> {
    let (ours, theirs) = (settings::settings(&json!(doc.value)), settings::settings(&json!(shared.cluster.value)));
    let mut written = settings::settings(&doc.written.to_json());
    // To Go an empty field is one that is not set. An empty flag is still a flag.
    written.retain(|setting, value| *value != "" || setting.0.iter().any(|key| key == "extraArgs"));
    let judge = |(setting, text): (Setting, Value)| {
        let in_cluster = theirs.get(&setting).cloned().or_else(|| implied(&setting, shared));
        let agrees = match (ours.get(&setting), &in_cluster) {
            _ if setting.is_under("kubernetesVersion") => *version == shared.version,
            (Some(ours), Some(theirs)) => means_the_same(&setting, ours, theirs),
            (ours, theirs) => ours == theirs.as_ref(),
        };
        let value = ours.get(&setting).cloned().unwrap_or(text);
        let reach = SettingScope::of(Kind::Cluster, &setting, &shared.cluster, shared.node.is_control_plane);
        Written { kind: Kind::Cluster, span: span_of(doc, &setting), setting, value, in_cluster, agrees, reach }
    };
    written.into_iter().map(judge).collect()
}

/// What the cluster runs with though its config does not say so.
fn implied(setting: &Setting, shared: &Renderer<'_>) -> Option<Value> {
    if setting.is_under("etcd.local.imageTag") {
        return shared.cluster.etcd.local.as_ref().map(|_| json!(shared.etcd_tag()));
    }
    let is_of = |component: &_| args_field(*component).is_some_and(|field| setting.is_under(field));
    let component = POD_COMPONENTS.into_iter().find(is_of)?;
    shared.flag_value(component, setting.0.last()?).map(Value::from)
}

fn means_the_same(setting: &Setting, ours: &Value, theirs: &Value) -> bool {
    let names = |list: &Value| -> BTreeSet<String> {
        list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_lowercase).collect()
    };
    if setting.0.last().is_some_and(|key| key.ends_with("SANs")) {
        return names(ours) == names(theirs);
    }
    if setting.is_under("controlPlaneEndpoint")
        && let [Some((host, None)), Some((their_host, _))] = [ours, theirs].map(|it| parse_endpoint(it.as_str()?))
    {
        // `init` stores it with the port.
        return host == their_host;
    }
    ours == theirs
}

/// Both sides are rendered, so that `1m` and `1m0s` agree, and so does a default that is written out.
fn component_settings(
    kind: Kind,
    doc: &Doc<Value>,
    stored: Option<&Value>,
    render: impl Fn(Option<Value>) -> Value,
    shared: &Renderer<'_>,
) -> Vec<Written> {
    let written: Settings = settings::settings(&doc.value);
    let mut laid_over = stored.cloned().unwrap_or_else(|| json!({}));
    written.iter().for_each(|(setting, value)| settings::set(&mut laid_over, setting, value));
    let [ours, theirs] = [Some(laid_over), stored.cloned()].map(|document| settings::settings(&render(document)));
    let judge = |(setting, value): (Setting, Value)| Written {
        kind,
        value,
        span: span_of(doc, &setting),
        in_cluster: theirs.get(&setting).cloned(),
        agrees: ours.get(&setting) == theirs.get(&setting),
        reach: SettingScope::of(kind, &setting, &shared.cluster, shared.node.is_control_plane),
        setting,
    };
    written.into_iter().map(judge).collect()
}

fn span_of<T>(doc: &Doc<T>, setting: &Setting) -> Span {
    let path = places(&doc.written, setting).pop().unwrap_or_default();
    let flag_value = path.key("value");
    doc.span(if doc.is_written(&flag_value) { flag_value } else { path })
}

/// Where a setting is in a document: in one place, or in several if it is a repeated flag.
pub fn places(root: &Node, setting: &Setting) -> Vec<Path> {
    let mut path = Path::default();
    for key in &setting.0 {
        let items = root.at(&path).map(Node::items).unwrap_or_default();
        if !items.is_empty() {
            let is_named = |item: &Node| item.get("name").and_then(Node::as_str) == Some(key);
            return items.iter().enumerate().filter(|(_, item)| is_named(item)).map(|(at, _)| path.index(at)).collect();
        }
        path = path.key(key);
    }
    vec![path]
}
