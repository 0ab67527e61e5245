//! `config validate`: kubeadm's own verdict on a file, with the lines.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use kubewright_agent::input::Input;
use kubewright_config::{ApiVersion, Kind, Reading, rule, stored_api};
use kubewright_finding::Finding;
use kubewright_model::{Error, Reporter};
use kubewright_yaml::Node;

#[derive(clap::Args)]
pub struct Validate {
    /// The kubeadm configuration file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Accept v1beta4 for 1.30, which knows it only as an experiment
    #[arg(long)]
    allow_experimental_api: bool,
    /// Do not warn of v1beta3, which 1.37 no longer reads
    #[arg(long)]
    allow_deprecated_api: bool,
}

impl Validate {
    pub fn run(self, reporter: &dyn Reporter) -> Result<()> {
        let input = Input::load(Some(&self.config))?;
        let mut reading = input.read_all(input.release());
        reading.findings.extend(input.source().iter().flat_map(kubewright_check::refused_forms));
        let reading = strictly(reading, reporter)?;
        for document in &reading.foreign {
            let text = |key| document.root.get(key).and_then(Node::as_str).unwrap_or_default();
            ensure!(
                text("apiVersion").contains('/') && !text("kind").is_empty(),
                "{}: kubeadm refuses a document that has no kind, or whose apiVersion has no group",
                document.root.span
            );
        }
        // A kubeadm also deploys the release before its own, so the installed one decides.
        let installed = Input::default().release();
        let documents = &reading.documents;
        let apis = [
            documents.init.as_ref().map(|doc| doc.api),
            documents.cluster.as_ref().map(|doc| doc.api),
            documents.join.as_ref().map(|doc| doc.api),
            documents.reset.as_ref().map(|doc| doc.api),
        ];
        let is_early =
            [installed, input.release()].into_iter().all(|release| stored_api(release) < ApiVersion::V1Beta4);
        ensure!(
            self.allow_experimental_api || !is_early || !apis.contains(&Some(ApiVersion::V1Beta4)),
            "v1beta4 is experimental in kubeadm {}; --allow-experimental-api accepts it",
            installed.minor()
        );
        if !self.allow_deprecated_api && !is_early && apis.contains(&Some(ApiVersion::V1Beta3)) {
            reporter
                .warn("v1beta3 is deprecated, and kubeadm 1.37 no longer reads it; `config migrate` converts the file");
        }
        reporter.output("ok\n");
        Ok(())
    }
}

/// Refuses a reading with anything that kubeadm's strict decoder refuses, where `init` would only warn.
pub(super) fn strictly(reading: Reading, reporter: &dyn Reporter) -> Result<Reading> {
    let is_fault =
        |finding: &Finding| finding.is_error() || [rule::UNKNOWN_FIELD, rule::DUPLICATE_KEY].contains(&finding.rule);
    if reading.findings.iter().any(is_fault) {
        return Err(Error::Findings {
            message: "the configuration is not valid".to_owned(),
            findings: reading.findings,
        }
        .into());
    }
    let own = [Kind::Init, Kind::Cluster, Kind::Join, Kind::Reset, Kind::Upgrade];
    if own.into_iter().all(|kind| reading.documents.written(kind).is_none()) {
        reporter.warn("the file holds none of kubeadm's own documents, such as a ClusterConfiguration");
    }
    reporter.findings(&reading.findings);
    Ok(reading)
}
