//! Findings, for people and for programs.

mod github;
mod human;
mod json;
mod sarif;

use kubewright_finding::Finding;

use super::redact;
use human::human;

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
    /// The whole report.
    pub fn report(self, findings: &[Finding]) -> String {
        let findings = &Vec::from_iter(findings.iter().map(redact::finding));
        match self {
            Self::Human => findings.iter().map(human).collect(),
            Self::Json => json::report(findings),
            Self::Sarif => sarif::report(findings),
            Self::Github => findings.iter().map(github::annotation).collect(),
        }
    }
}

/// The cause, the effect and the way out, for formats that have one field for all three.
fn full_text(finding: &Finding) -> String {
    let effect = finding.label.iter().map(|label| format!(": {}", redact::message(label)));
    let help = finding.help.iter().map(|help| format!("\nhelp: {}", redact::message(help)));
    std::iter::once(redact::message(&finding.message)).chain(effect).chain(help).collect()
}
