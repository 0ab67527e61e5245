//! The kubelet's service. Without systemd it is the user's to stop and start, as it is with kubeadm.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_host::systemd;
use kubewright_render::{Renderer, paths};

use super::Files;
use super::watch::{Probe, Watch};
use crate::{Context, Reporter, Result};

pub(crate) const UNIT: &str = "kubelet";
pub(crate) const SOCKET_FLAG: &str = "container-runtime-endpoint";
pub(crate) const PAUSE_FLAG: &str = "pod-infra-container-image";
/// How many minor releases a kubelet may be behind its control plane.
pub(crate) const KUBELET_SKEW: u16 = 3;

/// Whether there is a service to control.
pub fn is_managed() -> bool {
    systemd::is_present() && systemd::unit(UNIT).is_ok_and(|unit| unit.exists)
}

/// Whether there is a service, and it does not run.
pub fn is_stopped() -> bool {
    systemd::is_present() && systemd::unit(UNIT).is_ok_and(|unit| unit.exists && !unit.active)
}

/// Writes the kubelet's flags and configuration.
pub fn write(renderer: &Renderer<'_>, files: &Files, reporter: &dyn Reporter) -> Result<()> {
    // A kubelet that starts without this folder looks for it only now and then.
    files.create_folder(paths::MANIFESTS_DIR, 0o700)?;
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

/// Has systemd read the unit's files, which a package may have changed. No command changes them, so once is enough.
/// It is slow, so call it ahead of [`start`] while keys are being made.
pub fn read_unit() -> Result<()> {
    static IS_READ: AtomicBool = AtomicBool::new(false);
    if !IS_READ.load(Ordering::Relaxed) && systemd::is_present() {
        systemd::daemon_reload().context("cannot have systemd read the kubelet's unit")?;
        IS_READ.store(true, Ordering::Relaxed);
    }
    Ok(())
}

/// Starts the kubelet, or restarts it, from its files as they now are.
pub fn start(reporter: &dyn Reporter) -> Result<()> {
    read_unit()?;
    if !is_managed() {
        reporter.warn("there is no systemd service named kubelet, so start or restart the kubelet yourself");
        return Ok(());
    }
    systemd::restart(UNIT).context("cannot start the kubelet")
}

/// Waits until the kubelet is healthy. Only from then on is it sure to notice a new manifest at once.
pub fn await_health(renderer: &Renderer<'_>, watch: &mut Watch<'_>, limit: Duration) -> Result<()> {
    Probe::of_kubelet(&renderer.node_kubelet_config()?)?.map_or(Ok(()), |probe| watch.healthy(&probe, limit))
}
