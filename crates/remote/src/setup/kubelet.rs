//! The kubelet's program and its unit.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kubewright_agent::apply;
use kubewright_agent::node::kubelet::UNIT;
use kubewright_catalog::Version;
use kubewright_host::{disk, system, systemd};
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::cluster::{KubeletOrder, KubeletSupplier};
use kubewright_planner::versions::is_same;
use kubewright_render::paths;

use super::{Packages, supplies};

/// Where packages put it.
const USUAL: &str = "/usr/bin/kubelet";
const UNIT_FILE: &str = "/etc/systemd/system/kubelet.service";
const DROP_IN: &str = "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf";

/// The one that its unit runs, or would.
fn program() -> PathBuf {
    let new = || if system::is_writable("/usr/bin") { USUAL.into() } else { supplies::home().join("kubelet") };
    let of_unit = systemd::program(UNIT).ok().flatten().filter(|path| path.ends_with("kubelet"));
    of_unit.or_else(|| system::find_program("kubelet")).unwrap_or_else(new)
}

fn version_of(program: &Path) -> Result<Version> {
    let said = system::run(&program.to_string_lossy(), &["--version"], Duration::from_secs(120))
        .and_then(system::Output::checked);
    let said = said.context(format!("{} does not run", program.display()))?;
    said.split_whitespace()
        .nth(1)
        .and_then(|word| word.parse().ok())
        .context(format!("{} is no kubelet", program.display()))
}

fn is_at(program: &Path, version: &Version) -> bool {
    version_of(program).is_ok_and(|own| is_same(&own, version))
}

fn has_drop_in() -> bool {
    systemd::definition(UNIT).is_ok_and(|text| text.contains(paths::KUBELET_FLAGS))
}

pub(super) fn lacks(order: &KubeletOrder) -> Vec<String> {
    let source = match (&order.supplier, Packages::find()) {
        (KubeletSupplier::Packages { .. }, Some(packages)) => format!(" with {}", packages.name()),
        _ => String::new(),
    };
    let install =
        (!is_at(&program(), &order.version)).then(|| format!("install the kubelet of {}{source}", order.version));
    install.into_iter().chain((!has_drop_in()).then(|| format!("write {DROP_IN}"))).collect()
}

/// Sees that [`install`] can succeed with no network.
pub(super) fn fetch(order: &KubeletOrder, reporter: &dyn Reporter) -> Result<()> {
    let (program, version) = (program(), &order.version);
    match &order.supplier {
        _ if is_at(&program, version) => Ok(()),
        KubeletSupplier::Operator => {
            let own = version_of(&supplies::path(version, "kubelet"))?;
            is_same(&own, version)
                .then_some(())
                .context(format!("the kubelet that is supplied for {version} is that of {own}"))
        }
        KubeletSupplier::Packages { .. }
            if disk::exists(&program) && !["/bin/kubelet", USUAL].iter().any(|it| program == Path::new(it)) =>
        {
            Err(Error::with_help(
                format!("its kubelet is {}, which no package would replace", program.display()),
                "set `kubelet.binaries`",
            ))
        }
        KubeletSupplier::Packages { repository, key } => {
            reporter.step("prepare", &format!("Downloading the kubelet of {version}"));
            Packages::find().context("it has neither apt nor dnf")?.download_kubelet(version, repository, key.as_ref())
        }
    }
}

/// It starts nothing.
pub(super) fn install(order: &KubeletOrder, reporter: &dyn Reporter) -> Result<()> {
    if !is_at(&program(), &order.version) {
        reporter.step("prepare", &format!("Installing the kubelet of {}", order.version));
        match &order.supplier {
            KubeletSupplier::Operator => supplies::place(&supplies::path(&order.version, "kubelet"), &program())?,
            KubeletSupplier::Packages { .. } => {
                Packages::find().context("it has neither apt nor dnf")?.install_kubelet(&order.version)?
            }
        }
        systemd::daemon_reload().context("cannot have systemd read the kubelet's unit")?;
    }
    let (program, unit) = (program(), systemd::unit(UNIT).context("cannot ask systemd about the kubelet")?);
    let lacking = [
        (!unit.exists, UNIT_FILE, include_str!("kubelet.service")),
        (!has_drop_in(), DROP_IN, include_str!("../../../../packaging/10-kubeadm.conf")),
    ];
    for (_, path, text) in lacking.iter().filter(|(lacks, path, _)| *lacks && !disk::exists(path)) {
        disk::write(path, text.replace(USUAL, &program.to_string_lossy()), 0o644)?;
    }
    if unit.enabled { Ok(()) } else { systemd::enable(UNIT, false).context("cannot enable the kubelet") }
}

/// Installs it and restarts it. If it does not stay up, the old one comes back.
pub(crate) fn replace(order: &KubeletOrder, reporter: &dyn Reporter) -> Result<()> {
    let (program, kept) = (program(), supplies::path(&order.version, "kubelet.old"));
    // After a power cut, the copy from the first try is the old one.
    if !disk::exists(&kept) {
        supplies::place(&program, &kept)?;
    }
    let Err(cause) = install(order, reporter).and_then(|()| apply::restart_kubelet(reporter)) else {
        return supplies::clear();
    };
    let old = version_of(&kept)?;
    reporter.warn(&format!("going back to the kubelet of {old}, because: {}", cause.full_message()));
    let packaged = matches!(order.supplier, KubeletSupplier::Packages { .. });
    if Packages::find().filter(|_| packaged).is_none_or(|packages| packages.install_kubelet(&old).is_err()) {
        supplies::place(&kept, &program)?;
    }
    apply::restart_kubelet(reporter)?;
    Err(Error::Caused {
        doing: format!("the kubelet of {} failed, so that of {old} runs again", order.version),
        source: Box::new(cause),
    })
}
