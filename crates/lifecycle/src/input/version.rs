//! Where a Kubernetes version comes from when the config gives none, or only a label.

use std::process::Command;

use kubewright_catalog::{Catalog, Minor, Release, Version};

use crate::{Error, Reporter, Result};

/// The newest version whose real programs kubewright has been run with.
pub(super) const NEWEST_RUN: Version = Version::new(1, 34, 3);
/// The oldest release that the node commands serve.
const OLDEST: Minor = Minor(30);

/// The version of the kubelet on the `PATH`.
pub fn installed_kubelet() -> Option<Version> {
    let output = Command::new("kubelet").arg("--version").output().ok()?;
    String::from_utf8_lossy(&output.stdout).split_whitespace().nth(1)?.parse().ok()
}

/// The version that a label such as `stable-1.34` stands for.
pub fn resolve_label(label: &str, _reporter: &dyn Reporter) -> Result<Version> {
    Err(Error::with_help(format!("cannot look up the version `{label}`"), "write an exact version"))
}

/// The facts of a version that the node commands serve. One that kubewright has never been run with gets a warning.
pub fn supported_release(version: &Version, reporter: &dyn Reporter) -> Result<Release> {
    let (minor, newest) =
        (version.minor(), Catalog::current().releases().last().map_or(Catalog::NEWEST, |r| r.minor()));
    if version.major != 1 || !(OLDEST..=newest).contains(&minor) {
        return Err(Error::with_help(
            format!("kubewright manages Kubernetes {OLDEST} to {newest}, and this is {version}"),
            "use that release's own kubeadm, or for a newer one `kubewright catalog learn`",
        ));
    }
    if minor > NEWEST_RUN.minor() {
        reporter.warn(&format!(
            "kubewright has never been run with Kubernetes {minor}; what it knows of it was read from upstream"
        ));
    }
    Ok(Catalog::current().release(minor))
}
