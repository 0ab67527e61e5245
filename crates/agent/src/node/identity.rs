//! What a config leaves to the machine: the node's name, its address and its container runtime.

use std::ffi::OsString;

use kubewright_config::net::parse_ip;
use kubewright_config::{ApiEndpoint, NodeRegistration};
use kubewright_host::{system, systemd};
use kubewright_model::{Context, Error, Result};
use kubewright_render::{HostFacts, NodeSettings};

use crate::local::detect_socket;

/// Fills in all that `node` leaves open.
pub fn settle(mut node: NodeSettings) -> Result<NodeSettings> {
    settle_registration(&mut node.registration)?;
    if node.is_control_plane {
        settle_endpoint(&mut node.endpoint)?;
    }
    Ok(node)
}

/// Fills in the name and the CRI socket.
pub fn settle_registration(node: &mut NodeRegistration) -> Result<()> {
    if node.name.is_empty() {
        node.name = system::hostname();
    }
    if node.cri_socket.is_empty() {
        node.cri_socket = detect_socket()?;
    }
    Ok(())
}

/// Fills in the advertise address. `0.0.0.0` and `::` ask for the default route's address of that family.
pub fn settle_endpoint(endpoint: &mut ApiEndpoint) -> Result<()> {
    let written = parse_ip(&endpoint.advertise_address);
    if written.is_some_and(|address| !address.is_unspecified() && !address.is_loopback()) {
        return Ok(());
    }
    let found = system::default_address(written.is_some_and(|address| address.is_ipv6()));
    let address = found.context("cannot read this machine's routes")?.ok_or_else(|| {
        Error::with_help(
            "this machine has no default route, so the API server's address cannot be guessed",
            "set localAPIEndpoint.advertiseAddress, or --apiserver-advertise-address",
        )
    })?;
    endpoint.advertise_address = address.to_string();
    Ok(())
}

/// What the renderer may know of this machine.
pub fn host_facts() -> HostFacts {
    let text = |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value.into_string().ok()?));
    HostFacts {
        hostname: system::hostname(),
        default_address: system::default_address(false).ok().flatten(),
        cri_socket: detect_socket().ok(),
        proxy_env: HostFacts::proxy_variables(std::env::vars_os().filter_map(text)),
        systemd_resolved: systemd::is_present() && systemd::unit("systemd-resolved").is_ok_and(|unit| unit.active),
        ..HostFacts::default()
    }
}
