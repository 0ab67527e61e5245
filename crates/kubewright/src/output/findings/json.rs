//! The JSON report. Scripts depend on its shape.

use kubewright_finding::{Finding, Span};
use serde::Serialize;

use super::{Summary, redact};

#[derive(Serialize)]
struct Report<'a> {
    findings: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<Counts<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts<'a> {
    files: usize,
    repairs: usize,
    repairable: usize,
    silenced: usize,
    other_documents: usize,
    other_files: usize,
    excluded: usize,
    placeholders: Vec<Position<'a>>,
    fragments: Vec<Position<'a>>,
}

#[derive(Serialize)]
struct Item<'a> {
    rule: &'a str,
    severity: &'a str,
    #[serde(flatten)]
    place: ConfigMapKey<'a>,
    help: Option<String>,
    related: Vec<ConfigMapKey<'a>>,
}

#[derive(Serialize)]
struct ConfigMapKey<'a> {
    #[serde(flatten)]
    position: Position<'a>,
    message: String,
}

#[derive(Serialize)]
struct Position<'a> {
    file: &'a str,
    line: usize,
    column: usize,
}

pub(super) fn report(findings: &[Finding], summary: Option<&Summary>) -> String {
    let summary = summary.map(|summary| Counts {
        files: summary.files,
        repairs: summary.repairs,
        repairable: findings.iter().filter(|finding| !finding.fix.is_empty()).count(),
        silenced: summary.passed_over.silenced,
        other_documents: summary.passed_over.documents,
        other_files: summary.other_files,
        excluded: summary.excluded,
        placeholders: summary.passed_over.placeholders.iter().map(position).collect(),
        fragments: summary.passed_over.fragments.iter().map(position).collect(),
    });
    let report = Report { findings: findings.iter().map(item).collect(), summary };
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

fn place<'a>(span: &'a Span, message: &str) -> ConfigMapKey<'a> {
    ConfigMapKey { position: position(span), message: redact::message(message) }
}

fn position(span: &Span) -> Position<'_> {
    Position { file: span.file(), line: span.line(), column: span.column() }
}
