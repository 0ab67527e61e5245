//! `certs check-expiration`.

use anyhow::Result;
use jiff::Timestamp;
use kubewright_agent::disk::ThisDisk;
use kubewright_config::ClusterConfiguration;
use kubewright_model::Reporter;
use kubewright_pki::Certificate;
use kubewright_planner::renewal;
use kubewright_render::{Ca, Credential};
use serde::Serialize;

use super::Settings;
use crate::cli::Invocation;
use crate::output::{Format, OUTPUT_API, columns};

#[derive(clap::Args)]
pub struct CheckExpiration {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    kind: &'static str,
    api_version: &'static str,
    certificates: Vec<Entry>,
    certificate_authorities: Vec<Entry>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: &'static str,
    expiration_date: Option<Timestamp>,
    /// In seconds.
    residual_time: i64,
    externally_managed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    ca_name: Option<&'static str>,
    missing: bool,
}

impl CheckExpiration {
    pub fn run(self, invocation: &Invocation<'_>) -> Result<()> {
        let report = Report::read(&self.settings.cluster(invocation)?.value)?;
        invocation.terminal.output(&self.format.render(&report, || report.text())?);
        Ok(())
    }
}

impl Report {
    fn read(cluster: &ClusterConfiguration) -> Result<Self> {
        let entry = |name, ca, ca_name, certificate: Option<Certificate>| match certificate {
            None => Entry { name, missing: true, ..Entry::default() },
            Some(certificate) => Entry {
                name,
                expiration_date: Some(certificate.not_after()),
                residual_time: certificate.not_after().duration_since(Timestamp::now()).as_secs(),
                externally_managed: renewal::is_external(&ThisDisk, cluster, ca),
                ca_name,
                missing: false,
            },
        };
        let leaf = |one: &Credential| {
            Ok(entry(one.name, one.signer, Some(one.signer.name()), renewal::read(&ThisDisk, cluster, one)?))
        };
        let authority = |ca: Ca| Ok(entry(ca.name(), ca, None, renewal::read_authority(&ThisDisk, cluster, ca)?));
        let mut signers: Vec<Ca> =
            Credential::renewable(cluster).into_iter().map(|credential| credential.signer).collect();
        signers.sort_by_key(|ca| ca.name());
        signers.dedup();
        Ok(Self {
            kind: "CertificateExpirationInfo",
            api_version: OUTPUT_API,
            certificates: Credential::renewable(cluster).into_iter().map(leaf).collect::<Result<_>>()?,
            certificate_authorities: signers.into_iter().map(authority).collect::<Result<_>>()?,
        })
    }

    fn text(&self) -> String {
        let table = |header: &[&str], entries: &[Entry]| {
            columns::table(header, entries.iter().map(|entry| entry.row(header.len())))
        };
        let (signer, external) = ("CERTIFICATE AUTHORITY", "EXTERNALLY MANAGED");
        format!(
            "{}\n{}",
            table(&["CERTIFICATE", "EXPIRES", "RESIDUAL TIME", signer, external], &self.certificates),
            table(&[signer, "EXPIRES", "RESIDUAL TIME", external], &self.certificate_authorities),
        )
    }
}

impl Entry {
    fn row(&self, width: usize) -> Vec<String> {
        let Some(expires) = self.expiration_date else {
            let mut row = vec![format!("!MISSING! {}", self.name)];
            row.resize(width, String::new());
            return row;
        };
        let date = expires.strftime("%b %d, %Y %H:%M UTC").to_string();
        let external = format!("{:8}", if self.externally_managed { "yes" } else { "no" });
        let start = [self.name.to_owned(), date, columns::time_left(self.residual_time)];
        start.into_iter().chain(self.ca_name.map(str::to_owned)).chain([external]).collect()
    }
}
