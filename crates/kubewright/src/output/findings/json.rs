//! The JSON report. Scripts depend on its shape.

use kubewright_finding::{Finding, Span};
use serde::Serialize;

use super::redact;

#[derive(Serialize)]
struct Report<'a> {
    findings: Vec<Item<'a>>,
}

#[derive(Serialize)]
struct Item<'a> {
    rule: &'a str,
    severity: &'a str,
    #[serde(flatten)]
    place: Place<'a>,
    help: Option<String>,
    related: Vec<Place<'a>>,
}

#[derive(Serialize)]
struct Place<'a> {
    file: &'a str,
    line: usize,
    column: usize,
    message: String,
}

pub(super) fn report(findings: &[Finding]) -> String {
    let report = Report { findings: findings.iter().map(item).collect() };
    // Only strings and numbers go in, so this cannot fail.
    serde_json::to_string_pretty(&report).unwrap_or_default() + "\n"
}

fn item(finding: &Finding) -> Item<'_> {
    Item {
        rule: finding.rule,
        severity: finding.severity.name(),
        place: place(&finding.span, &finding.message),
        help: finding.help.as_deref().map(redact::message),
        related: finding.related.iter().map(|other| place(&other.span, &other.message)).collect(),
    }
}

fn place<'a>(span: &'a Span, message: &str) -> Place<'a> {
    Place { file: span.file(), line: span.line(), column: span.column(), message: redact::message(message) }
}
