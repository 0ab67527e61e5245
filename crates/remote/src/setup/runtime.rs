//! The container runtime. One that works is left alone, and so is a config that is there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kubewright_agent::local;
use kubewright_catalog::Version;
use kubewright_host::cri::{self, Runtime};
use kubewright_host::{disk, poll, system, systemd};
use kubewright_model::{Context, Error, Reporter, Result};

use super::supplies::is_archive;
use super::{Needs, Packages, supplies};

const UNITS: [&str; 3] = ["containerd", "crio", "cri-docker"];
const CONFIG: &str = "/etc/containerd/config.toml";
const UNIT_FILE: &str = "/etc/systemd/system/containerd.service";
const PLUGINS: &str = "/opt/cni/bin";
const START_LIMIT: Duration = Duration::from_secs(30);
const IMPORT_LIMIT: Duration = Duration::from_mins(9);

pub(crate) fn is_installed() -> bool {
    !cri::live_sockets().is_empty() || installed_unit().is_some()
}

fn installed_unit() -> Option<&'static str> {
    UNITS.into_iter().find(|unit| systemd::is_present() && systemd::unit(unit).is_ok_and(|unit| unit.exists))
}

pub(super) fn lacks() -> Vec<String> {
    match installed_unit() {
        _ if !cri::live_sockets().is_empty() => Vec::new(),
        Some(unit) => vec![format!("start {unit}")],
        None => vec!["install containerd".to_owned()],
    }
}

pub(super) fn prepare(version: &Version, needs: &Needs, reporter: &dyn Reporter) -> Result<()> {
    for plugin in disk::list(supplies::path(version, "cni"))? {
        let target = Path::new(PLUGINS).join(plugin.file_name().unwrap_or_default());
        (!disk::exists(&target)).then(|| supplies::place(&plugin, &target)).transpose()?;
    }
    if cri::live_sockets().is_empty() {
        if installed_unit().is_none() {
            install(version, needs, reporter)?;
        }
        systemd::daemon_reload()
            .and_then(|()| systemd::enable(installed_unit().unwrap_or(UNITS[0]), true))
            .context("cannot start the runtime")?;
    }
    // With several, the node's config names its own.
    let Ok(socket) = local::detect_socket() else { return Ok(()) };
    let status = poll::retry(START_LIMIT, |_| true, || Runtime::new(&socket)?.status());
    status.map(drop).map_err(|error| {
        let help =
            format!("if {CONFIG} has `cri` among its `disabled_plugins`, as Docker's package sets it, take that out");
        Error::with_help(format!("the container runtime does not serve the CRI: {error}"), help)
    })
}

/// The config comes first, so that a package keeps it, and the runtime never runs without it.
fn install(version: &Version, needs: &Needs, reporter: &dyn Reporter) -> Result<()> {
    if !disk::exists(CONFIG) {
        let config = include_str!("containerd.toml").replace("SYSTEMD_CGROUPS", &needs.has_systemd_cgroups.to_string());
        disk::write(CONFIG, config.replace("PAUSE_IMAGE", &serde_json::json!(needs.pause_image).to_string()), 0o644)?;
    }
    reporter.step("prepare", "Installing containerd");
    if !disk::exists(supplies::path(version, "containerd")) {
        return Packages::find().context("it has neither apt nor dnf")?.install_containerd();
    }
    let is_program = |path: &PathBuf| path.is_file() && !is_archive(path) && !path.ends_with("kubelet");
    for program in disk::list(supplies::path(version, ""))?.into_iter().filter(is_program) {
        supplies::place(&program, &supplies::home().join(program.file_name().unwrap_or_default()))?;
    }
    Ok(disk::write(
        UNIT_FILE,
        include_str!("containerd.service").replace("HOME", &supplies::home().to_string_lossy()),
        0o644,
    )?)
}

pub(super) fn load_images(version: &Version, reporter: &dyn Reporter) -> Result<()> {
    let found = [disk::list(supplies::path(version, ""))?, disk::list(supplies::path(version, "images"))?].concat();
    for archive in found.iter().filter(|path| is_archive(path)) {
        let (name, socket) = (archive.file_name().unwrap_or_default().display(), local::cri_socket()?);
        reporter.step("prepare", &format!("Loading the images of {name}"));
        let words = [
            "--address",
            socket.trim_start_matches("unix://"),
            "-n",
            "k8s.io",
            "images",
            "import",
            &archive.to_string_lossy(),
        ];
        let imported = system::run("ctr", &words, IMPORT_LIMIT).and_then(system::Output::checked);
        imported.context(format!("cannot load {name}, for which containerd's ctr is needed"))?;
        disk::remove(archive)?;
    }
    Ok(())
}
