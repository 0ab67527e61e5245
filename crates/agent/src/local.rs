//! Who this node is, found where kubeadm looks for it.

use std::path::Path;

use kubewright_catalog::Component;
use kubewright_config::ClusterConfiguration;
use kubewright_config::{ApiEndpoint, Arg, normalize_socket};
use kubewright_host::cri::{self, Runtime};
use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_model::files::Files;
use kubewright_model::kubelet::SOCKET_FLAG;
use kubewright_model::node::config_of;
use kubewright_model::node::object::SOCKET_ANNOTATION;
use kubewright_model::node::{LocalNode, endpoint_of, static_pod_name};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::retired::Retired;
use kubewright_model::{Context, Error, Result};
use kubewright_pki::Kubeconfig;
use kubewright_planner::renewal::read_kubeconfig;
use kubewright_render::paths;
use serde_json::Value;

use crate::disk::ThisDisk;

/// Finds this node, from the node's files first and from the cluster for what they lack.
pub fn find(api: &Api) -> Result<LocalNode> {
    let name = name()?;
    let object = api.get(Kind::NODE, "", &name).context(format!("cannot read the Node {name}"))?.unwrap_or_default();
    let annotated = object["metadata"]["annotations"][SOCKET_ANNOTATION].as_str().map(normalize_socket);
    let cri_socket = configured_socket()?.or(annotated).map_or_else(detect_socket, Ok)?;
    let endpoint = is_control_plane().then(|| own_endpoint(api, &name)).transpose()?;
    Ok(LocalNode { name, cri_socket, endpoint, object })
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

/// The socket of the one runtime that is running, or containerd's if none is.
pub fn detect_socket() -> Result<String> {
    match cri::live_sockets().as_slice() {
        [] => Ok(cri::KNOWN_SOCKETS[0].to_owned()),
        [only] => Ok((*only).to_owned()),
        several => Err(Error::with_help(
            format!("found multiple CRI endpoints on the host: {}", several.join(", ")),
            "choose one with criSocket in the config, or with --cri-socket",
        )),
    }
}

/// The runtime at [`cri_socket`].
pub fn runtime() -> Result<Runtime> {
    Runtime::new(&cri_socket()?).context("cannot use the container runtime")
}

/// Whether this node has a control plane's manifests.
pub fn is_control_plane() -> bool {
    kubewright_model::node::is_control_plane(&ThisDisk)
}

/// As much of the config as the API server's manifest tells.
pub fn config() -> Result<ClusterConfiguration> {
    let api_server = &manifest(Component::ApiServer)?;
    Ok(config_of(&ThisDisk, api_server))
}

/// The pins of the CAs by which this node knows its cluster, and of those that it has retired.
pub fn authorities() -> Result<Vec<String>> {
    let trusted = read_kubeconfig(&ThisDisk, Path::new(paths::KUBELET_KUBECONFIG))?.authority_certificates();
    let pins = trusted.context("cannot tell its cluster's CA")?.into_iter().map(|it| it.pin().to_string());
    Ok(pins.chain(Retired::read(&ThisDisk)?.authorities).collect())
}

/// A component's manifest, even while a restore holds it. Null if there is none.
pub fn manifest(component: Component) -> Result<Value> {
    let (path, held) =
        (paths::manifest(component.name()), kubewright_executor::restore::held(&format!("{component}.yaml")));
    read_repairable(if disk::exists(&held) { &held } else { &path })
}

/// A YAML file as JSON, or null if it is missing.
pub fn read_yaml(path: &str) -> Result<Value> {
    let text = disk::read_optional(path)?.unwrap_or_default();
    kubewright_yaml::parse_json_value(path, &String::from_utf8_lossy(&text)).context(format!("{path} is damaged"))
}

/// [`read_yaml`], with null for a damaged file too, for a command that reports or mends that. One that cannot be
/// read may be sound, so that is still an error.
pub fn read_repairable(path: &str) -> Result<Value> {
    ThisDisk.yaml_or_null(path)
}

fn own_endpoint(api: &Api, node: &str) -> Result<ApiEndpoint> {
    let manifest = paths::manifest(Component::ApiServer.name());
    if let Some(endpoint) = endpoint_of(&read_repairable(&manifest)?) {
        return Ok(endpoint);
    }
    let name = static_pod_name(Component::ApiServer, node);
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
    let flag =
        Arg::last_value(&kubewright_model::kubelet::written_flags(&ThisDisk)?, SOCKET_FLAG).map(normalize_socket);
    Ok(flag.or(in_file(paths::KUBELET_INSTANCE_CONFIG)?).or(in_file(paths::KUBELET_CONFIG)?))
}

pub fn not_a_node() -> Error {
    Error::with_help(
        format!("there is no {}, so this machine is not a node of a cluster", paths::KUBELET_KUBECONFIG),
        "run this on a node, or make it one with `init` or `join`",
    )
}

#[cfg(test)]
mod tests {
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
}
