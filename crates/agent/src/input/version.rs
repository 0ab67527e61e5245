//! Where a Kubernetes version comes from when the config gives none, or only a label.

use std::sync::LazyLock;
use std::time::Duration;

use kubewright_catalog::{Catalog, Minor, Release, Version};
use kubewright_config::WantedVersion;
use kubewright_host::http::{Client, Trust};
use kubewright_host::system;
use kubewright_model::{Context, Error, Reporter, Result};

/// The oldest release that the node commands serve.
const OLDEST: Minor = Minor(30);
const PATIENCE: Duration = Duration::from_secs(10);
/// On a slow machine that has just booted, the kubelet takes half a minute to start. kubeadm waits without end.
const KUBELET_PATIENCE: Duration = Duration::from_secs(120);
/// Where labels are published, and the variable that names a mirror.
const RELEASE_URL: (&str, &str) = ("https://dl.k8s.io", "KUBEWRIGHT_RELEASE_URL");

/// The newest version whose real programs kubewright has been run with.
pub(super) fn newest_run() -> Version {
    Catalog::embedded().measured_versions().max().unwrap_or_default()
}

/// The version of the kubelet on the `PATH`, or why it is not known. It is asked once, since so large a program is
/// slow to start.
pub fn ask_kubelet() -> Result<&'static Version, &'static str> {
    static ANSWER: LazyLock<Result<Version, String>> = LazyLock::new(|| {
        let said = system::run("kubelet", &["--version"], KUBELET_PATIENCE).and_then(system::Output::checked);
        let said = said.map_err(|error| error.to_string())?;
        let version = said.split_whitespace().nth(1).and_then(|word| word.parse().ok());
        version.ok_or_else(|| format!("`kubelet --version` says {:?}", said.lines().next().unwrap_or_default()))
    });
    ANSWER.as_ref().map_err(String::as_str)
}

/// As [`ask_kubelet`], for those who can do without it.
pub fn installed_kubelet() -> Option<Version> {
    ask_kubelet().ok().cloned()
}

/// The version that a label such as `stable-1.34` stands for.
/// If it cannot be looked up, the installed kubelet's version serves where it fits the label.
pub fn resolve_label(label: &str, reporter: &dyn Reporter) -> Result<Version> {
    published_version(label).or_else(|error| {
        let wanted = label.parse::<WantedVersion>().ok().and_then(|label| label.minor());
        let kubelet = installed_kubelet().filter(|kubelet| wanted.is_none_or(|minor| minor == kubelet.minor()));
        let version = kubelet.ok_or_else(|| Error::with_help(error.full_message(), "write an exact version"))?;
        reporter.warn(&format!("{}; taking the installed kubelet's, {version}", error.full_message()));
        Ok(version)
    })
}

fn published_version(label: &str) -> Result<Version> {
    let base = std::env::var(RELEASE_URL.1).unwrap_or_else(|_| RELEASE_URL.0.to_owned());
    let folder = if label.contains('/') { "" } else { "release/" };
    let url = format!("{}/{folder}{label}.txt", base.trim_end_matches('/'));
    let doing = format!("cannot look up the version `{label}`");
    let reply = Client::new(Trust::System, None, PATIENCE).and_then(|client| client.get(&url)).context(&doing)?;
    reply.text().trim().parse().ok().context(format!("{doing}: {url} answers {} and no version", reply.status))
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
    if minor > newest_run().minor() {
        reporter.warn(&format!(
            "kubewright has never been run with Kubernetes {minor}; what it knows of it was read from upstream"
        ));
    }
    Ok(Catalog::current().release(minor))
}
