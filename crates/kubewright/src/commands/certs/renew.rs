//! `certs renew`.

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};
use jiff::Timestamp;
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::renewal::{Effect, Session};
use kubewright_config::ClusterConfiguration;
use kubewright_model::Reporter;
use kubewright_planner::renewal::{self, Outcome};
use kubewright_render::Ca;
use kubewright_render::Credential;

use super::Settings;
use crate::cli::Invocation;

const RESTART: &str = "\nDone renewing certificates. You must restart the kube-apiserver, kube-controller-manager, \
                       kube-scheduler and etcd, so that they can use the new certificates.\n";

#[derive(clap::Args)]
pub struct Renew {
    /// What to renew
    #[arg(value_parser = names())]
    certificate: String,
    /// Only write the files, and leave it to you to restart what reads them
    #[arg(long)]
    no_restart: bool,
    #[command(flatten)]
    settings: Settings,
}

fn names() -> PossibleValuesParser {
    let one = |credential: &Credential| {
        PossibleValue::new(credential.name).help(format!("The certificate {}", credential.purpose))
    };
    PossibleValuesParser::new(
        [PossibleValue::new("all").help("Each of these")]
            .into_iter()
            .chain(Credential::renewable(&Default::default()).into_iter().map(one)),
    )
}

impl Renew {
    pub fn run(self, invocation: &Invocation<'_>) -> Result<()> {
        let (cluster, terminal) = (self.settings.cluster(invocation)?, invocation.terminal);
        let session = Session::begin(terminal)?;
        let chosen = Credential::renewable(&Default::default())
            .into_iter()
            .find(|credential| credential.name == self.certificate);
        let outcomes = match chosen {
            Some(credential) => vec![(credential, renewal::renew(&ThisDisk, &cluster, credential)?)],
            None => renewal::renew_all(&ThisDisk, &cluster)?,
        };
        // A key must not be left without its certificate.
        terminal.catch_interrupts()?;
        let files = outcomes.iter().flat_map(|(_, outcome)| outcome.files()).cloned().collect();
        let effect = if self.no_restart || invocation.as_kubeadm {
            session.write(files)?
        } else {
            session.put_in_use(&cluster, files)?
        };
        outcomes.iter().for_each(|(credential, outcome)| terminal.output(&describe(credential, outcome)));
        if effect == Effect::AwaitsRestart && (chosen.is_none() || !invocation.as_kubeadm) {
            terminal.output(RESTART);
        }
        for ca in Ca::ALL.into_iter().filter(|ca| outcomes.iter().any(|(credential, _)| credential.signer == *ca)) {
            warn_if_ending(&cluster, ca, terminal)?;
        }
        Ok(())
    }
}

/// What became of a certificate, in kubeadm's words.
fn describe(credential: &Credential, outcome: &Outcome) -> String {
    let certificate = format!("certificate {}", credential.purpose);
    match outcome {
        Outcome::Missing => format!("MISSING! {certificate}\n"),
        Outcome::External => {
            format!("Detected external {}, {certificate} can't be renewed\n", credential.signer.name())
        }
        Outcome::Renewed { added_names, .. } => {
            let added =
                format!("  the config's names that were missing from it are added: {}\n", added_names.join(", "));
            format!("{certificate} renewed\n{}", if added_names.is_empty() { "" } else { &added })
        }
    }
}

fn warn_if_ending(cluster: &ClusterConfiguration, ca: Ca, reporter: &dyn Reporter) -> Result<()> {
    let Some(end) = renewal::read_authority(&ThisDisk, cluster, ca)?.map(|certificate| certificate.not_after()) else {
        return Ok(());
    };
    if end < Timestamp::now().saturating_add(cluster.certificate_validity_period.to_std())? {
        reporter.warn(&format!(
            "{} is valid only until {end}, and what it signs stops working then; renewal does not replace a CA",
            ca.name()
        ));
    }
    Ok(())
}
