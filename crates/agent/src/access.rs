//! How a node that is part of a cluster reaches an API server.

use std::sync::OnceLock;
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::net::join_host_port;
use kubewright_config::{ApiEndpoint, CONTROL_PLANE_ROLE};
use kubewright_host::kube::{Api, Kind};
use kubewright_host::{disk, poll};
use kubewright_model::node::endpoint_of;
use kubewright_model::{Context, Error, Result};
use kubewright_render::paths;

use crate::local::{is_control_plane, not_a_node, read_repairable};

static CHOSEN_KUBECONFIG: OnceLock<String> = OnceLock::new();
static DETOUR: OnceLock<String> = OnceLock::new();

/// Has [`reachable_api`] try this server first, for the rest of the process: the cluster's endpoint is known to be down.
pub fn use_detour(server: &str) {
    DETOUR.get_or_init(|| server.to_owned());
}

pub fn detour() -> Option<&'static str> {
    DETOUR.get().map(String::as_str)
}

/// Has [`node_api`] use this file for the rest of the process, as `--kubeconfig` asks.
pub fn use_kubeconfig(path: &str) {
    CHOSEN_KUBECONFIG.get_or_init(|| path.to_owned());
}

/// The cluster as this node may see it: as the administrator on a control plane, else as its kubelet.
pub fn node_api() -> Result<Api> {
    if let Some(path) = CHOSEN_KUBECONFIG.get() {
        return Api::from_file(path).context(format!("cannot use {path}"));
    }
    // Whoever may not look there cannot tell which kind of node this is.
    disk::list(paths::MANIFESTS_DIR)?;
    let path = if is_control_plane() { paths::ADMIN_KUBECONFIG } else { paths::KUBELET_KUBECONFIG };
    if !disk::exists(path) && !is_control_plane() {
        return Err(not_a_node());
    }
    Api::from_file(path).context(format!("cannot use {path}"))
}

/// The cluster's endpoint or, while that does not answer, this node's own API server.
pub fn reachable_api(patience: Duration) -> Result<Api> {
    let shared = node_api()?;
    let own = endpoint_of(&read_repairable(&paths::manifest(Component::ApiServer.name()))?);
    let own = own.and_then(|own| api_at(&shared, &own));
    let detour = detour().and_then(|server| shared.at(server).ok());
    let ask = |api: &Api| api.without_retries(Duration::from_secs(5)).version().map(|_| api.clone());
    let first = || detour.iter().find_map(|detour| ask(detour).ok()).map_or_else(|| ask(&shared), Ok);
    let either = || first().or_else(|error| own.as_ref().and_then(|own| ask(own).ok()).ok_or(error));
    poll::retry(patience, |error| error.is_transient(), either).map_err(|error| {
        let help = if error.is_transient() {
            "if this node's last change broke it, `rollback` works without it"
        } else {
            "`certs check-expiration` shows whether a certificate has run out"
        };
        Error::with_help(format!("cannot use the API server: {error}"), help)
    })
}

/// This control plane's own API server, whatever stands before it.
pub fn own_api() -> Result<Api> {
    let endpoint = endpoint_of(&read_repairable(&paths::manifest(Component::ApiServer.name()))?);
    let shared = node_api()?;
    endpoint.and_then(|own| api_at(&shared, &own)).context("cannot tell where this node's API server is")
}

/// The same client, talking to one control plane directly.
pub fn api_at(api: &Api, endpoint: &ApiEndpoint) -> Option<Api> {
    api.at(&format!("https://{}", join_host_port(&endpoint.advertise_address, endpoint.bind_port))).ok()
}

/// Whether this is one of several control planes, as far as the cluster tells at once.
pub(crate) fn has_peers() -> bool {
    let nodes = || reachable_api(Duration::ZERO).ok()?.list(Kind::NODE, "", CONTROL_PLANE_ROLE, "").ok();
    is_control_plane() && nodes().is_some_and(|nodes| nodes.len() > 1)
}
