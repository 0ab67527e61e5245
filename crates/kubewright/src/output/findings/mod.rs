//! Findings, for people and for programs.

mod github;
mod human;
mod json;
mod sarif;
mod summary;

use kubewright_finding::Finding;

use super::redact;
use human::human;
pub use summary::Summary;

/// How a report is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Source lines, in colour on a terminal
    Human,
    /// One object with a list of findings
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

impl Format {
    /// The whole report of `check`. SARIF and annotations have no place for its summary.
    pub fn summarised(self, findings: &[Finding], summary: &Summary) -> String {
        match self {
            Self::Human => self.report(findings) + &summary.text(findings),
            Self::Json => json::report(&redacted(findings), Some(summary)),
            Self::Sarif | Self::Github => self.report(findings),
        }
    }

    /// The findings alone.
    pub fn report(self, findings: &[Finding]) -> String {
        let findings = &redacted(findings);
        match self {
            Self::Human => findings.iter().map(human).collect(),
            Self::Json => json::report(findings, None),
            Self::Sarif => sarif::report(findings),
            Self::Github => findings.iter().map(github::annotation).collect(),
        }
    }
}

fn redacted(findings: &[Finding]) -> Vec<Finding> {
    findings.iter().map(redact::finding).collect()
}

/// The cause, the effect and the way out, for formats that have one field for all three.
fn full_text(finding: &Finding) -> String {
    let effect = finding.label.iter().map(|label| format!(": {}", redact::message(label)));
    let help = finding.help.iter().map(|help| format!("\nhelp: {}", redact::message(help)));
    std::iter::once(redact::message(&finding.message)).chain(effect).chain(help).collect()
}
