//! The paths that a component's files name in turn.

use kubewright_catalog::PathRole::{self, InputDir, InputFile, OutputDir, Socket};
use kubewright_finding::Span;
use kubewright_yaml::Node;

use crate::paths;

const KUBECONFIG: &str = "kubeconfig";
const ADMISSION: &str = "AdmissionConfiguration";
const ADMISSION_PLUGIN: &str = "admission-plugin";
/// What etcd's `--config-file` holds.
pub(super) const ETCD_CONFIG: &str = "etcd-config";

/// How a field's text names a path.
#[derive(Clone, Copy)]
enum Form {
    /// A relative path starts at the working folder.
    Plain,
    /// A relative path starts at the folder of the file.
    BesideFile,
    /// As `BesideFile`, but a bare name is looked up in the image.
    Command,
    /// `unix:///path`. Other URLs, and abstract sockets, name no path.
    UnixUrl,
}

/// `(what the file holds, the field, how it names a path, what is done there, what that holds)`.
/// In a field, `*` stands for every item of a list.
type Row = (&'static str, &'static str, Form, PathRole, Option<&'static str>);

#[rustfmt::skip]
const FIELDS: &[Row] = &[
    (KUBECONFIG, "clusters.*.cluster.certificate-authority", Form::BesideFile, InputFile, None),
    (KUBECONFIG, "users.*.user.client-certificate", Form::BesideFile, InputFile, None),
    (KUBECONFIG, "users.*.user.client-key", Form::BesideFile, InputFile, None),
    (KUBECONFIG, "users.*.user.tokenFile", Form::BesideFile, InputFile, None),
    (KUBECONFIG, "users.*.user.exec.command", Form::Command, InputFile, None),
    ("EncryptionConfiguration", "resources.*.providers.*.kms.endpoint", Form::UnixUrl, Socket, None),
    (ADMISSION, "plugins.*.path", Form::BesideFile, InputFile, Some(ADMISSION_PLUGIN)),
    (ADMISSION, "plugins.*.configuration.kubeConfigFile", Form::Plain, InputFile, Some(KUBECONFIG)),
    (ADMISSION, "plugins.*.configuration.imagePolicy.kubeConfigFile", Form::Plain, InputFile, Some(KUBECONFIG)),
    (ADMISSION, "plugins.*.configuration.staticManifestsDir", Form::Plain, InputDir, None),
    (ADMISSION, "imagePolicy.kubeConfigFile", Form::Plain, InputFile, Some(KUBECONFIG)),
    (ADMISSION_PLUGIN, "kubeConfigFile", Form::Plain, InputFile, Some(KUBECONFIG)),
    (ADMISSION_PLUGIN, "imagePolicy.kubeConfigFile", Form::Plain, InputFile, Some(KUBECONFIG)),
    (ADMISSION_PLUGIN, "staticManifestsDir", Form::Plain, InputDir, None),
    ("AuthorizationConfiguration", "authorizers.*.webhook.connectionInfo.kubeConfigFile", Form::Plain, InputFile, Some(KUBECONFIG)),
    ("EgressSelectorConfiguration", "egressSelections.*.connection.transport.uds.udsName", Form::Plain, Socket, None),
    ("EgressSelectorConfiguration", "egressSelections.*.connection.transport.tcp.tlsConfig.caBundle", Form::Plain, InputFile, None),
    ("EgressSelectorConfiguration", "egressSelections.*.connection.transport.tcp.tlsConfig.clientCert", Form::Plain, InputFile, None),
    ("EgressSelectorConfiguration", "egressSelections.*.connection.transport.tcp.tlsConfig.clientKey", Form::Plain, InputFile, None),
    ("TracingConfiguration", "endpoint", Form::UnixUrl, Socket, None),
    ("KubeSchedulerConfiguration", "clientConnection.kubeconfig", Form::Plain, InputFile, Some(KUBECONFIG)),
    ("KubeSchedulerConfiguration", "extenders.*.tlsConfig.caFile", Form::Plain, InputFile, None),
    ("KubeSchedulerConfiguration", "extenders.*.tlsConfig.certFile", Form::Plain, InputFile, None),
    ("KubeSchedulerConfiguration", "extenders.*.tlsConfig.keyFile", Form::Plain, InputFile, None),
    (ETCD_CONFIG, "data-dir", Form::Plain, OutputDir, None),
    (ETCD_CONFIG, "wal-dir", Form::Plain, OutputDir, None),
    (ETCD_CONFIG, "client-transport-security.cert-file", Form::Plain, InputFile, None),
    (ETCD_CONFIG, "client-transport-security.key-file", Form::Plain, InputFile, None),
    (ETCD_CONFIG, "client-transport-security.trusted-ca-file", Form::Plain, InputFile, None),
    (ETCD_CONFIG, "peer-transport-security.cert-file", Form::Plain, InputFile, None),
    (ETCD_CONFIG, "peer-transport-security.key-file", Form::Plain, InputFile, None),
    (ETCD_CONFIG, "peer-transport-security.trusted-ca-file", Form::Plain, InputFile, None),
];

/// A path that a file names.
pub(super) struct Reference {
    /// Relative only if it starts at the working folder.
    pub path: String,
    pub role: PathRole,
    pub content: Option<&'static str>,
    pub span: Span,
}

/// Whether a file that holds `content` can name other paths.
pub(super) fn can_refer(content: &str) -> bool {
    FIELDS.iter().any(|row| row.0 == content)
}

/// The paths that the component will open after it has read `root` from its path `file`.
pub(super) fn references(content: &str, file: &str, root: &Node, plugin_runs: &dyn Fn(&str) -> bool) -> Vec<Reference> {
    let is_used = |field: &str, list: &str, item: &Node| match (content, list) {
        (KUBECONFIG, "clusters") => is_current(root, "cluster", item),
        (KUBECONFIG, "users") => is_current(root, "user", item),
        (ADMISSION, "plugins") => item.get("name").and_then(Node::as_str).is_some_and(plugin_runs),
        (_, "egressSelections") if field.contains(".tcp.") => {
            item.at("connection.proxyProtocol").and_then(Node::as_str) != Some("GRPC")
        }
        ("KubeSchedulerConfiguration", "extenders") => uses_tls(item),
        _ => true,
    };
    let mut found = Vec::new();
    for &(_, field, form, role, content) in FIELDS.iter().filter(|row| row.0 == content) {
        let (mut nodes, mut list) = (vec![root], "");
        for step in field.split('.') {
            nodes = match step {
                "*" => nodes.into_iter().flat_map(Node::items).filter(|item| is_used(field, list, item)).collect(),
                // A plugin's inline configuration beats its file.
                "path" => nodes.into_iter().filter(|n| !has(n, "configuration")).filter_map(|n| n.get(step)).collect(),
                _ => nodes.into_iter().filter_map(|node| node.get(step)).collect(),
            };
            list = step;
        }
        found.extend(nodes.into_iter().filter_map(|node| {
            Some(Reference { path: form.path(node.as_str()?, file)?, role, content, span: node.span.clone() })
        }));
    }
    found
}

/// The program that a kubeconfig runs to get its current user's credentials.
pub fn exec_command(kubeconfig: &Node) -> Option<&Node> {
    let mut current = kubeconfig.get("users")?.items().iter().filter(|user| is_current(kubeconfig, "user", user));
    current.find_map(|user| user.at("user.exec.command"))
}

/// Whether the scheduler opens an extender's TLS files. Half a key pair alone does not make it.
fn uses_tls(extender: &Node) -> bool {
    let is_set = |path: &str| extender.at(path).is_some_and(|value| !value.is_null() && value.to_json() != false);
    let in_tls = |keys: &[&str]| keys.iter().any(|key| is_set(&format!("tlsConfig.{key}")));
    is_set("enableHTTPS")
        || in_tls(&["caFile", "caData", "insecure", "serverName"])
        || (in_tls(&["certFile", "certData"]) && in_tls(&["keyFile", "keyData"]))
}

fn has(node: &Node, key: &str) -> bool {
    node.get(key).is_some_and(|value| !value.is_null())
}

/// Whether a kubeconfig's current context names this cluster or user. With no such context, any may be used.
fn is_current(kubeconfig: &Node, kind: &str, item: &Node) -> bool {
    fn name(node: &Node) -> Option<&str> {
        node.get("name")?.as_str()
    }
    let current = kubeconfig.get("current-context").and_then(Node::as_str);
    let mut contexts = kubeconfig.get("contexts").into_iter().flat_map(Node::items);
    let context = contexts.find(|context| current.is_some() && name(context) == current);
    context.is_none_or(|context| context.get("context").and_then(|own| own.get(kind)?.as_str()) == name(item))
}

impl Form {
    fn path(self, text: &str, file: &str) -> Option<String> {
        let path = match self {
            Self::UnixUrl => text.strip_prefix("unix://").filter(|path| path.starts_with('/'))?,
            Self::Command if !text.contains('/') => return None,
            _ => text,
        };
        if path.is_empty() || path.trim_start_matches('/').starts_with('@') {
            return None;
        }
        Some(match self {
            Self::BesideFile | Self::Command => paths::absolute(&paths::parent(file), path),
            Self::Plain | Self::UnixUrl => path.to_owned(),
        })
    }
}
