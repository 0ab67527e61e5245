//! Getting the real programs of Kubernetes and its neighbours.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::prerequisites::{has_program, require_program};
use crate::process::run;
use crate::{Lab, Release};

const PROGRAMS: [&str; 7] =
    ["kubeadm", "kubelet", "kubectl", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"];
const COREDNS: &str = "1.8.4";
const OLD_ETCD: &str = "3.4.16";
const FOLDER_VARIABLE: &str = "KUBEWRIGHT_LAB_BINARIES";

impl Lab {
    /// The host's folder with a release's real programs. Run them only on a [`crate::Machine`]: kubeadm reaches
    /// for the network and for `/etc/kubernetes`.
    pub fn binaries(&self, release: Release) -> Result<PathBuf> {
        self.cached(&format!("releases/{release}/bin"), |folder| {
            let packages = ["server", "node", "client"].map(|part| format!("kubernetes-{part}={release}"));
            install(folder, &release.to_string(), &PROGRAMS, &packages, || download_kubernetes(release, folder))
        })
    }

    /// The host's copy of an etcd of the 3.4 line. The root file system holds one of 3.5.
    pub fn old_etcd(&self) -> Result<PathBuf> {
        self.conda_program("etcd-3.4", "etcd", &format!("etcd={OLD_ETCD}"))
    }

    /// The host's copy of Helm.
    pub fn helm(&self) -> Result<PathBuf> {
        self.conda_program("helm-4.2", "helm", "kubernetes-helm=4.2.0")
    }

    /// The host's copy of minikube.
    pub fn minikube(&self) -> Result<PathBuf> {
        self.conda_program("minikube-1.38", "minikube", "minikube=1.38.1")
    }

    fn conda_program(&self, name: &str, program: &str, package: &str) -> Result<PathBuf> {
        let folder = self.cached(name, |folder| {
            install(folder, name, &[program], &[package.to_owned()], || bail!("micromamba is missing"))
        })?;
        Ok(folder.join(program))
    }

    pub(crate) fn coredns(&self) -> Result<PathBuf> {
        let folder = self.cached("coredns", |folder| {
            install(folder, "coredns", &["coredns"], &[format!("coredns={COREDNS}")], || download_coredns(folder))
        })?;
        Ok(folder.join("coredns"))
    }
}

/// Fills `folder` with `programs` from the first source to be had: the user's folder, conda-forge, or `download`.
fn install(
    folder: &Path,
    name: &str,
    programs: &[&str],
    packages: &[String],
    download: impl FnOnce() -> Result<()>,
) -> Result<()> {
    fs::create_dir_all(folder)?;
    let take_from = |source: &Path| programs.iter().try_for_each(|p| link_or_copy(&source.join(p), &folder.join(p)));
    let users = env::var_os(FOLDER_VARIABLE).map(|base| Path::new(&base).join(name)).filter(|users| users.is_dir());
    let installed = if let Some(users) = users {
        take_from(&users)
    } else if has_program("micromamba") {
        let scratch = tempfile::tempdir_in(folder)?;
        let prefix = scratch.path().join("prefix");
        let create = ["create", "--yes", "--quiet", "--no-deps", "--channel", "conda-forge", "--prefix"];
        run(Command::new("micromamba").args(create).arg(&prefix).args(packages))
            .and_then(|_| take_from(&prefix.join("bin")))
    } else {
        download()
    };
    installed
        .with_context(|| format!("to supply them yourself, put {} in ${FOLDER_VARIABLE}/{name}/", programs.join(", ")))
}

/// Puts a file in a second place, at no cost where both are on one file system.
pub(crate) fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    let context = || format!("cannot copy {} to {}", from.display(), to.display());
    let from = from.canonicalize().with_context(context)?;
    fs::hard_link(&from, to).or_else(|_| fs::copy(&from, to).map(drop)).with_context(context)
}

fn download_kubernetes(release: Release, folder: &Path) -> Result<()> {
    for program in PROGRAMS {
        let path = folder.join(program);
        download(&format!("https://dl.k8s.io/release/v{release}/bin/linux/{}/{program}", architecture()), &path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

fn download_coredns(folder: &Path) -> Result<()> {
    let archive = folder.join("coredns.tgz");
    let name = format!("coredns_{COREDNS}_linux_{}.tgz", architecture());
    download(&format!("https://github.com/coredns/coredns/releases/download/v{COREDNS}/{name}"), &archive)?;
    run(Command::new("tar").arg("-xf").arg(&archive).arg("-C").arg(folder))?;
    Ok(fs::remove_file(archive)?)
}

/// Downloads a file and checks it against the checksum published beside it.
fn download(url: &str, path: &Path) -> Result<()> {
    require_program("curl", "curl")?;
    let options = ["--fail", "--silent", "--show-error", "--location", "--retry", "3"];
    run(Command::new("curl").args(options).arg("--output").arg(path).arg(url))?;
    let published = run(Command::new("curl").args(options).arg(format!("{url}.sha256")))?;
    ensure!(published.starts_with(&sha256(path)?), "{url} does not match its published checksum");
    Ok(())
}

pub(crate) fn sha256(path: &Path) -> Result<String> {
    Ok(run(Command::new("sha256sum").arg(path))?.chars().take(64).collect())
}

/// This machine's processor, as Go names it.
pub(crate) fn architecture() -> &'static str {
    match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}
