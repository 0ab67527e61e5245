//! `certs check-expiration|renew|certificate-key|generate-csr`.

mod expiration;
mod renew;
mod requests;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use kubewright_agent::input::Input;
use kubewright_config::{ClusterConfiguration, Doc, Kind};
use kubewright_host::disk;
use kubewright_model::Reporter;
use kubewright_pki::CertificateKey;
use kubewright_render::paths::ADMIN_KUBECONFIG;

use super::documents;
use crate::cli::{Invocation, Run};
use crate::output::Format;

#[derive(clap::Args)]
pub struct Certs {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show when this node's certificates expire
    CheckExpiration(expiration::CheckExpiration),
    /// Renew this node's certificates with the config's certSANs, and restart what reads them
    Renew(renew::Renew),
    /// Print a random key for `init --upload-certs` and `join --control-plane`
    CertificateKey,
    /// Make keys and signing requests for an external CA
    GenerateCsr(requests::GenerateCsr),
}

impl Run for Certs {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        match self.action {
            Action::CheckExpiration(check) => check.run(invocation)?,
            Action::Renew(renew) => renew.run(invocation)?,
            Action::CertificateKey => {
                invocation.terminal.output(&format!("{}\n", CertificateKey::generate()?.expose()))
            }
            Action::GenerateCsr(generate) => generate.run(invocation)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The flags that say where the cluster's settings come from.
#[derive(clap::Args)]
struct Settings {
    /// A kubeadm configuration file [default: the cluster's configuration]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How to reach the cluster for its configuration [default: /etc/kubernetes/admin.conf]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Where the certificates are, in place of the configuration's certificatesDir
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<PathBuf>,
}

impl Settings {
    fn cluster(&self, invocation: &Invocation<'_>) -> Result<Doc<ClusterConfiguration>> {
        let mut input = match &self.config {
            Some(path) => {
                if self.kubeconfig.is_some() {
                    invocation.terminal.warn("--kubeconfig does nothing beside --config: the cluster is not asked");
                }
                let allowed: Vec<&str> =
                    Format::FLAGS.into_iter().chain(["cert-dir", "certificate", "no-restart"]).collect();
                invocation.load_config(Some(path), &allowed)?
            }
            None => self.stored(invocation.terminal)?,
        };
        set_cert_dir(&mut input, self.cert_dir.as_deref())?;
        Ok(documents::read(&input, invocation.terminal)?.cluster.unwrap_or_default())
    }

    /// A cluster that does not answer must not stand in the way: its certificates may be the reason.
    fn stored(&self, reporter: &dyn Reporter) -> Result<Input> {
        let kubeconfig = self.kubeconfig.as_deref().unwrap_or(Path::new(ADMIN_KUBECONFIG));
        if !disk::exists(kubeconfig) {
            ensure!(self.kubeconfig.is_none(), "the kubeconfig {} does not exist", kubeconfig.display());
            return Ok(Input::default());
        }
        Ok(documents::from_cluster(kubeconfig).unwrap_or_else(|error| {
            reporter.warn(&format!(
                "cannot read the cluster's configuration ({error:#}), so the defaults stand in for it; \
                 give --config if it sets certificatesDir, certSANs or certificateValidityPeriod"
            ));
            Input::default()
        }))
    }
}

fn set_cert_dir(input: &mut Input, folder: Option<&Path>) -> Result<()> {
    let folder = folder.map(std::path::absolute).transpose().context("--cert-dir names no folder")?;
    input.set("cert-dir", Kind::Cluster, "certificatesDir", folder);
    Ok(())
}
