//! Who this node is, found where kubeadm looks for it.

use std::path::Path;

use kubewright_catalog::Component;
use kubewright_config::net::split_host_port;
use kubewright_config::{ApiEndpoint, Arg, DEFAULT_API_PORT, NodeRegistration, Taint, normalize_socket};
use kubewright_host::cri::Runtime;
use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_pki::Kubeconfig;
use kubewright_render::{NodeSettings, parse_kubelet_flags_file, paths};
use serde_json::Value;

use super::NAMESPACE;
use crate::journal::Content;
use crate::node::identity::detect_socket;
use crate::node::kubelet::SOCKET_FLAG;
use crate::node::object::SOCKET_ANNOTATION;
use crate::node::static_pod;
use crate::settings::pod_flag;
use crate::{Context, Error, Result};

const ENDPOINT_ANNOTATION: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";

/// The node that this program runs on, as a member of its cluster.
#[derive(Debug, Clone, PartialEq)]
pub struct LocalNode {
    pub name: String,
    pub cri_socket: String,
    /// Where its API server listens. `None` on a worker.
    pub endpoint: Option<ApiEndpoint>,
    /// Its Node, or null if the cluster has none.
    pub object: Value,
}

impl LocalNode {
    /// Finds all of it, from the node's files first and from the cluster for what they lack.
    pub fn find(api: &Api) -> Result<Self> {
        let name = Self::name()?;
        let object =
            api.get(Kind::NODE, "", &name).context(format!("cannot read the Node {name}"))?.unwrap_or_default();
        let annotated = object["metadata"]["annotations"][SOCKET_ANNOTATION].as_str().map(normalize_socket);
        let cri_socket = configured_socket()?.or(annotated).map_or_else(detect_socket, Ok)?;
        let endpoint = is_control_plane().then(|| own_endpoint(api, &name)).transpose()?;
        Ok(Self { name, cri_socket, endpoint, object })
    }

    /// The name in the kubelet's client certificate. It needs no cluster.
    pub fn name() -> Result<String> {
        let path = paths::KUBELET_KUBECONFIG;
        let text = disk::read_optional(path).context("cannot tell which node this is")?.ok_or_else(not_a_node)?;
        let doing = || format!("cannot take this node's name from the client certificate of {path}");
        let kubeconfig = Kubeconfig::parse(text).context(doing())?;
        let kubeconfig = kubeconfig.embed(Path::new(paths::KUBERNETES_DIR), |path| disk::read(path)).context(doing())?;
        let user = kubeconfig.client_certificate().context(doing())?.common_name();
        Ok(user.strip_prefix("system:node:").unwrap_or(&user).to_owned())
    }

    /// The socket that the kubelet is told to use, else the one that answers. It needs no cluster.
    pub fn cri_socket() -> Result<String> {
        configured_socket()?.map_or_else(detect_socket, Ok)
    }

    /// Whether it has an API server of its own.
    pub fn is_control_plane(&self) -> bool {
        self.endpoint.is_some()
    }

    /// The runtime at [`LocalNode::cri_socket`].
    pub fn runtime() -> Result<Runtime> {
        Runtime::new(&Self::cri_socket()?).context("cannot use the container runtime")
    }

    /// The node as the renderer takes it. kubeadm does not store `kubeletExtraArgs`, so there are none.
    pub fn settings(&self) -> NodeSettings {
        let taints = serde_json::from_value::<Vec<Taint>>(self.object["spec"]["taints"].clone()).unwrap_or_default();
        let (name, cri_socket) = (self.name.clone(), self.cri_socket.clone());
        NodeSettings {
            registration: NodeRegistration { name, cri_socket, taints: Some(taints), ..NodeRegistration::default() },
            is_control_plane: self.is_control_plane(),
            endpoint: self.endpoint.clone().unwrap_or_default(),
            ..NodeSettings::of_init(&Default::default())
        }
    }
}

/// Whether this node has a control plane's manifests. One that is lost does not make it a worker.
pub fn is_control_plane() -> bool {
    let components = [Component::ApiServer, Component::ControllerManager, Component::Scheduler];
    components.iter().any(|component| disk::exists(paths::manifest(component.name())))
}

/// Where the API server of a manifest or a mirror Pod is advertised.
pub fn endpoint_of(pod: &Value) -> Option<ApiEndpoint> {
    let (address, port) = match pod["metadata"]["annotations"][ENDPOINT_ANNOTATION].as_str().and_then(split_host_port) {
        Some((address, port)) => (address, Some(port)),
        None => (pod_flag(pod, "advertise-address")?, pod_flag(pod, "secure-port")),
    };
    let bind_port = port.map_or(Ok(DEFAULT_API_PORT.into()), str::parse).ok()?;
    Some(ApiEndpoint { advertise_address: address.to_owned(), bind_port })
}

/// A YAML file as JSON, or null if it is missing.
pub(crate) fn read_yaml(path: &str) -> Result<Value> {
    let text = disk::read_optional(path)?.unwrap_or_default();
    kubewright_yaml::parse_json_value(path, &String::from_utf8_lossy(&text)).context(format!("{path} is damaged"))
}

/// [`read_yaml`], with null for a damaged file too, for a command that reports or mends that. One that cannot be
/// read may be sound, so that is still an error.
pub(crate) fn read_repairable(path: &str) -> Result<Value> {
    Ok(disk::read_optional(path)?.map(|text| Content(text).yaml()).unwrap_or_default())
}

/// The flags in `kubeadm-flags.env`.
pub(crate) fn kubelet_flags() -> Result<Vec<Arg>> {
    let text = disk::read_optional(paths::KUBELET_FLAGS)?.unwrap_or_default();
    Ok(parse_kubelet_flags_file(&String::from_utf8_lossy(&text)))
}

fn own_endpoint(api: &Api, node: &str) -> Result<ApiEndpoint> {
    let manifest = paths::manifest(Component::ApiServer.name());
    if let Some(endpoint) = endpoint_of(&read_repairable(&manifest)?) {
        return Ok(endpoint);
    }
    let name = static_pod::name(Component::ApiServer, node);
    let mirror = api.get(Kind::POD, NAMESPACE, &name).context(format!("cannot read the Pod {name}"))?;
    mirror.as_ref().and_then(endpoint_of).ok_or_else(|| {
        Error::with_help(
            format!("neither {manifest} nor its Pod says where this node's API server is advertised"),
            "restore the file, or write it again with `init phase control-plane apiserver --config FILE`",
        )
    })
}

/// In the order in which the kubelet lets them win.
fn configured_socket() -> Result<Option<String>> {
    let in_file = |path| -> Result<_> {
        Ok(read_repairable(path)?["containerRuntimeEndpoint"]
            .as_str()
            .filter(|url| !url.is_empty())
            .map(normalize_socket))
    };
    let flag = Arg::last_value(&kubelet_flags()?, SOCKET_FLAG).map(normalize_socket);
    Ok(flag.or(in_file(paths::KUBELET_INSTANCE_CONFIG)?).or(in_file(paths::KUBELET_CONFIG)?))
}

pub(super) fn not_a_node() -> Error {
    Error::with_help(
        format!("there is no {}, so this machine is not a node of a cluster", paths::KUBELET_KUBECONFIG),
        "run this on a node, or make it one with `init` or `join`",
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_missing_file_reads_as_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let [missing, damaged, unreadable] =
            ["missing", "damaged", "."].map(|name| format!("{}/{name}", folder.path().display()));
        disk::write(&damaged, "a: [", 0o600).unwrap();
        assert_eq!([read_yaml(&missing).unwrap(), read_repairable(&damaged).unwrap()], [Value::Null, Value::Null]);
        assert!(
            read_yaml(&damaged).is_err() && read_yaml(&unreadable).is_err() && read_repairable(&unreadable).is_err()
        );
    }

    #[test]
    fn the_endpoint_comes_from_the_annotation_or_else_the_flags() {
        let mut pod = json!({"spec": {"containers": [{"command": ["x", "--advertise-address=192.0.2.1"]}]}});
        assert_eq!(endpoint_of(&pod), Some(ApiEndpoint { advertise_address: "192.0.2.1".into(), bind_port: 6443 }));
        pod["metadata"] = json!({"annotations": {ENDPOINT_ANNOTATION: "[2001:db8::1]:443"}});
        assert_eq!(endpoint_of(&pod), Some(ApiEndpoint { advertise_address: "2001:db8::1".into(), bind_port: 443 }));
    }
}
