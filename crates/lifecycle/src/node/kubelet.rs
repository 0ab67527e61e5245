//! The kubelet's service. Without systemd it is the user's to stop and start, as it is with kubeadm.

use kubewright_catalog::Component;
use kubewright_host::systemd;
use kubewright_render::{Renderer, paths};

use super::Files;
use crate::{Context, Reporter, Result};

pub(super) const UNIT: &str = "kubelet";

/// Whether there is a service to control.
pub fn is_managed() -> bool {
    systemd::is_present() && systemd::unit(UNIT).is_ok_and(|unit| unit.exists)
}

/// Writes the kubelet's flags and configuration.
pub fn write(renderer: &Renderer<'_>, files: &Files, reporter: &dyn Reporter) -> Result<()> {
    for file in renderer.kubelet_files()? {
        files.put(&file)?;
        reporter.step("kubelet-start", &format!("Writing {}", file.path));
    }
    Ok(())
}

/// Where the kubelet keeps the client certificate that it rotates.
pub fn client_certificate(renderer: &Renderer<'_>) -> String {
    let folder = renderer.flag_value(Component::Kubelet, "cert-dir");
    folder.map_or(paths::KUBELET_CLIENT_CURRENT.to_owned(), |folder| paths::join(&folder, "kubelet-client-current.pem"))
}

/// Stops the kubelet. Its containers go on running.
pub fn stop() -> Result<()> {
    if is_managed() { systemd::stop(UNIT).context("cannot stop the kubelet") } else { Ok(()) }
}

/// Starts the kubelet, or restarts it, from its files as they now are.
pub fn start(reporter: &dyn Reporter) -> Result<()> {
    if systemd::is_present() {
        systemd::daemon_reload().context("cannot have systemd read the kubelet's unit")?;
    }
    if !is_managed() {
        reporter.warn("there is no systemd service named kubelet, so start or restart the kubelet yourself");
        return Ok(());
    }
    systemd::restart(UNIT).context("cannot start the kubelet")
}
