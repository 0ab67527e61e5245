//! The kubelet's service. Without systemd it is the user's to stop and start, as it is with kubeadm.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_host::{disk, systemd};
use kubewright_model::{Context, Reporter, Result};
use kubewright_render::{Renderer, paths};

use super::Files;
use super::watch::{Probe, Watch};

pub const UNIT: &str = "kubelet";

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

/// Whether the kubelet of a new node may start before the node's keys and kubeconfigs are made. It may not if it
/// would run static Pods of the user's. Those may mount any of the files, as kube-vip does `admin.conf`, and the
/// runtime puts a folder or an empty file in the place of one that is missing.
pub fn may_start_early(renderer: &Renderer<'_>) -> Result<bool> {
    Ok(!has_static_pods(renderer)? && is_managed())
}

fn has_static_pods(renderer: &Renderer<'_>) -> Result<bool> {
    let config = renderer.node_kubelet_config()?;
    let setting = |flag, field: &str| {
        let value = renderer.flag_value(Component::Kubelet, flag).or_else(|| Some(config[field].as_str()?.to_owned()));
        value.filter(|value| !value.is_empty())
    };
    let is_filled = |path: String| Path::new(&path).is_file() || !disk::list(path).is_ok_and(|files| files.is_empty());
    Ok(setting("manifest-url", "staticPodURL").is_some()
        || setting("pod-manifest-path", "staticPodPath").is_some_and(is_filled))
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

#[cfg(test)]
mod tests {
    use kubewright_catalog::Version;
    use kubewright_config::Documents;
    use kubewright_render::{HostFacts, NodeSettings, UnknownDisk};
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn static_pods_are_looked_for_wherever_the_kubelet_would_find_them() {
        let has_pods = |config: Value| {
            let (documents, version) = (Documents::default(), Version::new(1, 34, 3));
            let node =
                Renderer::new(&documents, NodeSettings::of(&documents), &version, HostFacts::default(), &UnknownDisk);
            has_static_pods(&Renderer { kubelet: Some(config), ..node }).unwrap()
        };
        let (folder, file) = (env!("CARGO_MANIFEST_DIR"), concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
        let missing = format!("{folder}/missing");
        assert!(!has_pods(json!({"staticPodPath": missing})));
        assert!(has_pods(json!({"staticPodPath": folder})) && has_pods(json!({"staticPodPath": file})));
        assert!(has_pods(json!({"staticPodPath": missing, "staticPodURL": "http://127.0.0.1/pods"})));
    }
}
