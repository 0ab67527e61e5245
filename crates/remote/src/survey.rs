//! What this machine is, as it can tell by itself.

use kubewright_agent::apply::Attempt;
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::installed_kubelet;
use kubewright_agent::local;
use kubewright_bootstrap::init;
use kubewright_catalog::Component;
use kubewright_config::inventory::Role;
use kubewright_host::{disk, system, systemd};
use kubewright_model::Result;
use kubewright_model::component::path_of;
use kubewright_model::observed::image_version;
use kubewright_model::timers::Upkeep;
use kubewright_planner::cluster::{HostFacts, HostState, Member};
use kubewright_render::paths;

use crate::setup::{Packages, runtime};

pub(crate) fn facts() -> Result<HostFacts> {
    let state = state()?;
    let is_new = !matches!(state, HostState::Member(_));
    // Machines that were cloned have one id, and may have one name, but no address in common.
    let id = disk::read_text("/etc/machine-id").unwrap_or_default();
    let identity = format!("{} {} {:?}", system::hostname(), id.trim(), system::addresses().unwrap_or_default());
    Ok(HostFacts {
        identity: kubewright_pki::digest(identity.as_bytes()),
        architecture: system::architecture(),
        state,
        has_systemd: systemd::is_present(),
        has_package_manager: Packages::find().is_some(),
        kubelet: is_new.then(installed_kubelet).flatten(),
        has_runtime: is_new && runtime::is_installed(),
        timers: Upkeep::read(&ThisDisk)?.timers,
    })
}

fn state() -> Result<HostState> {
    if init::is_unfinished() {
        return Ok(HostState::Initialising);
    }
    if Attempt::unfinished()?.is_some() {
        return Ok(HostState::Joining);
    }
    if !disk::exists(paths::KUBELET_KUBECONFIG) {
        return Ok(HostState::Bare);
    }
    Ok(HostState::Member(Member {
        name: local::name()?,
        role: if local::is_control_plane() { Role::ControlPlane } else { Role::Worker },
        authorities: local::authorities()?,
        version: image_version(&local::read_repairable(&path_of(Component::ApiServer))?),
    }))
}
