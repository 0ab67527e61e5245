//! apt and dnf.

use std::time::Duration;

use kubewright_catalog::Version;
use kubewright_host::http::{Client, Trust};
use kubewright_host::{disk, system};
use kubewright_model::files::Content;
use kubewright_model::{Context, Error, Result};

/// The Kubernetes project's own, with one repository for each minor release.
const UPSTREAM: &str = "https://pkgs.k8s.io/core:/stable:/{minor}";
/// Below the silence after which an operator gives up.
const LIMIT: Duration = Duration::from_mins(9);
/// It waits for an unattended upgrade, keeps the configs that are there, and restarts no other service.
const APT: [&str; 10] = [
    "DEBIAN_FRONTEND=noninteractive",
    "NEEDRESTART_SUSPEND=1",
    "apt-get",
    "--quiet",
    "--yes",
    "--no-install-recommends",
    "--option=DPkg::Lock::Timeout=300",
    "--option=DPkg::Options::=--force-confold",
    "--allow-change-held-packages",
    "--allow-downgrades",
];
/// The kubelet is held by an exclude. dnf 4 lifts those for `all`, and dnf 5 for `*`.
const DNF: [&str; 4] = ["dnf", "--quiet", "--assumeyes", "--setopt=disable_excludes=all,*"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packages {
    Apt,
    Dnf,
}

impl Packages {
    pub fn find() -> Option<Self> {
        [("apt-get", Self::Apt), ("dnf", Self::Dnf)]
            .into_iter()
            .find(|(it, _)| system::find_program(it).is_some())
            .map(|it| it.1)
    }

    pub fn name(self) -> &'static str {
        if self == Self::Apt { "apt" } else { "dnf" }
    }

    fn run(self, words: &[&str]) -> Result<String> {
        run(&[if self == Self::Apt { &APT[..] } else { &DNF[..] }, words].concat()).context(format!(
            "`{} {}` failed",
            self.name(),
            words.join(" ")
        ))
    }

    /// A repository that is down must not stop a package that comes from another.
    fn refresh(self) {
        drop(self.run(if self == Self::Apt { &["update"] } else { &["makecache", "--refresh"] }));
    }

    /// Docker's repository, from which RHEL and its kin have it, has another name for it.
    pub fn install_containerd(self) -> Result<()> {
        self.refresh();
        self.run(&["install", "containerd"])
            .or_else(|error| self.run(&["install", "containerd.io"]).map_err(|_| error))
            .map(drop)
    }

    /// With no `repository`, upstream's is added only if the host's own lack the version.
    pub fn download_kubelet(self, version: &Version, repository: &str, key: Option<&Content>) -> Result<()> {
        if repository.is_empty() {
            self.refresh();
        }
        if !repository.is_empty() || self.kubelet(version).is_err() {
            self.add_repository(if repository.is_empty() { UPSTREAM } else { repository }, version, key)?;
            self.refresh();
        }
        self.run(&[
            "install",
            if self == Self::Apt { "--download-only" } else { "--downloadonly" },
            &self.kubelet(version)?,
        ])
        .map(drop)
    }

    /// It is held afterwards, so that no other upgrade moves it on a node that is not drained.
    pub fn install_kubelet(self, version: &Version) -> Result<()> {
        self.run(&["install", &self.kubelet(version)?])?;
        (self == Self::Apt)
            .then(|| run(&["apt-mark", "hold", "kubelet"]))
            .transpose()
            .map(drop)
            .context("cannot hold the kubelet's package")
    }

    /// The word that names the newest package of this version.
    fn kubelet(self, version: &Version) -> Result<String> {
        let wanted = format!("{}.{}.{}", version.major, version.minor, version.patch);
        let offered = match self {
            Self::Apt => run(&["apt-cache", "madison", "kubelet"]).unwrap_or_default(),
            Self::Dnf => {
                self.run(&["repoquery", "--queryformat", "%{version}-%{release}\n", "kubelet"]).unwrap_or_default()
            }
        };
        let mut found = offered
            .split_whitespace()
            .filter(|word| word.strip_prefix(&wanted).is_some_and(|rest| rest.starts_with(['-', '+', '~'])));
        let word = if self == Self::Apt {
            found.next().map(|it| format!("kubelet={it}"))
        } else {
            found.next_back().map(|it| format!("kubelet-{it}"))
        };
        word.ok_or_else(|| {
            let help = format!(
                "see whether `{} update` reaches its repositories, or set `kubelet.repository` or `kubelet.binaries`",
                self.name()
            );
            Error::with_help(format!("{} offers no kubelet {wanted}", self.name()), help)
        })
    }

    /// Each minor release gets files of its own, so that a kubelet can go back to the one before.
    fn add_repository(self, template: &str, version: &Version, key: Option<&Content>) -> Result<()> {
        let minor = format!("v{}", version.minor());
        let url = format!(
            "{}/{}/",
            template.replace("{minor}", &minor).trim_end_matches('/'),
            if self == Self::Apt { "deb" } else { "rpm" }
        );
        let key = key.map_or_else(
            || download(&format!("{url}{}", if self == Self::Apt { "Release.key" } else { "repodata/repomd.xml.key" })),
            |it| Ok(it.0.clone()),
        )?;
        // apt goes by the ending. And it refuses one URL with two keys, which a mirror of all releases would have.
        let name = if template.contains("{minor}") { format!("kubewright-{minor}") } else { "kubewright".to_owned() };
        let key_file = format!(
            "/etc/{}/{name}.{}",
            if self == Self::Apt { "apt/keyrings" } else { "pki/rpm-gpg" },
            if key.is_ascii() { "asc" } else { "gpg" }
        );
        let (path, text) = match self {
            Self::Apt if is_listed(&url) => return Ok(()),
            Self::Apt => {
                (format!("/etc/apt/sources.list.d/{name}.list"), format!("deb [signed-by={key_file}] {url} /\n"))
            }
            Self::Dnf => (
                format!("/etc/yum.repos.d/{name}.repo"),
                format!(
                    "[{name}]\nname=Kubernetes\nbaseurl={url}\ngpgcheck=1\ngpgkey=file://{key_file}\nexclude=kubelet\n"
                ),
            ),
        };
        disk::write(key_file, key, 0o644)?;
        Ok(disk::write(path, text, 0o644)?)
    }
}

/// Whether a file of the user's own has apt use that repository.
fn is_listed(url: &str) -> bool {
    let files =
        disk::list("/etc/apt/sources.list.d").unwrap_or_default().into_iter().chain(["/etc/apt/sources.list".into()]);
    let texts: Vec<_> = files
        .filter(|path| !path.to_string_lossy().contains("kubewright"))
        .filter_map(|path| disk::read_text(path).ok())
        .collect();
    texts
        .iter()
        .flat_map(|text| text.lines())
        .any(|line| !line.trim_start().starts_with('#') && line.contains(url.trim_end_matches('/')))
}

fn run(words: &[&str]) -> system::Result<String> {
    system::run("env", words, LIMIT).and_then(system::Output::checked)
}

fn download(url: &str) -> Result<Vec<u8>> {
    let doing = format!("cannot fetch the repository's key {url}");
    let reply =
        Client::new(Trust::System, None, Duration::from_secs(30)).and_then(|client| client.get(url)).context(&doing)?;
    if reply.is_success() {
        Ok(reply.body)
    } else {
        Err(Error::new(format!("{doing}: its server answers {}", reply.status)))
    }
}
