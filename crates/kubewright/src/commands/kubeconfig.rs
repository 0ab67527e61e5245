//! `kubeconfig user`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kubewright_agent::disk::ThisDisk;
use kubewright_config::Duration;
use kubewright_host::disk;
use kubewright_model::Reporter;
use kubewright_pki::{CertSpec, Credentials, Material, PrivateKey};
use kubewright_planner::renewal;
use kubewright_render::{Ca, Renderer};

use super::documents;
use crate::cli::{Invocation, Run};

#[derive(clap::Args)]
pub struct Kubeconfig {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a kubeconfig for another user
    User(User),
}

#[derive(clap::Args)]
struct User {
    /// The user's name
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    client_name: String,
    /// A kubeadm configuration file, which gives the endpoint and the CA's folder
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The user's groups
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    org: Vec<String>,
    /// How long the certificate lasts [default: the configuration's certificateValidityPeriod]
    #[arg(long, value_name = "DURATION")]
    validity_period: Option<Duration>,
    /// Authenticate with this token instead of a certificate
    #[arg(long, conflicts_with_all = ["org", "validity_period"])]
    token: Option<String>,
}

impl Run for Kubeconfig {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let Action::User(user) = self.action;
        let own_flags = ["client-name", "org", "validity-period", "token"];
        let input = invocation.load_config(user.config.as_deref(), &own_flags)?;
        let renderer = documents::renderer_here(&input, invocation.terminal)?;
        let kubeconfig = kubewright_pki::Kubeconfig::new(
            &renderer.cluster.cluster_name,
            &format!("https://{}", renderer.cluster_endpoint()),
            Material::Embedded(disk::read(renderer.pki_path("ca.crt"))?),
            &user.client_name,
            user.credentials(&renderer, invocation.terminal)?,
        );
        invocation.terminal.output(&format!("{}\n", kubeconfig.to_yaml()?));
        Ok(ExitCode::SUCCESS)
    }
}

impl User {
    fn credentials(&self, renderer: &Renderer<'_>, reporter: &dyn Reporter) -> Result<Credentials> {
        if let Some(token) = self.token.clone().filter(|token| !token.is_empty()) {
            return Ok(Credentials::Token(token));
        }
        let usual = renderer.cluster.certificate_validity_period;
        let validity = self.validity_period.unwrap_or(usual);
        ensure!(validity.as_nanos() > 0, "a certificate that lasts {validity} could never be used");
        if validity.as_nanos() > usual.as_nanos() {
            reporter.warn(&format!("{validity} is longer than the usual {usual}, and a certificate cannot be revoked"));
        }
        let groups: Vec<&String> = self.org.iter().filter(|group| !group.is_empty()).collect();
        let spec = CertSpec::client(&self.client_name, &groups, validity.to_std());
        let key = PrivateKey::generate(renderer.key_algorithm())?;
        let certificate = renewal::load_authority(&ThisDisk, &renderer.cluster, Ca::Kubernetes)?.issue(&spec, &key)?;
        Ok(Credentials::embedded(&certificate, &key))
    }
}
