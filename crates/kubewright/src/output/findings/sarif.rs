//! SARIF 2.1.0, which code scanning services import.

use std::collections::BTreeSet;

use kubewright_finding::{Finding, Span};
use serde_json::{Value, json};

use super::{full_text, redact};

pub(super) fn report(findings: &[Finding]) -> String {
    let used: BTreeSet<_> = findings.iter().map(|finding| finding.rule).collect();
    let describe = |rule: &kubewright_check::Rule| {
        json!({
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "help": {"text": rule.explanation, "markdown": rule.explanation},
        })
    };
    let rules: Vec<_> = used.into_iter().filter_map(kubewright_check::rule).map(describe).collect();
    let mut run = json!({
        "tool": {"driver": {"name": "kubewright", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
    });
    run["results"] = findings.iter().map(result).collect();
    let mut log = json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0"});
    log["runs"] = vec![run].into();
    format!("{log:#}\n")
}

fn result(finding: &Finding) -> Value {
    let related = finding.related.iter().enumerate().map(|(id, other)| {
        json!({"id": id, "physicalLocation": location(&other.span), "message": {"text": redact::message(&other.message)}})
    });
    json!({
        "ruleId": finding.rule,
        "level": finding.severity.name(),
        "message": {"text": full_text(finding)},
        "locations": [{"physicalLocation": location(&finding.span)}],
        "relatedLocations": related.collect::<Value>(),
    })
}

fn location(span: &Span) -> Value {
    let end = span.source().span(span.range().end..span.range().end);
    json!({
        "artifactLocation": {"uri": uri(span.file())},
        "region": {
            "startLine": span.line(),
            "startColumn": span.column(),
            "endLine": end.line(),
            "endColumn": end.column(),
        },
    })
}

fn uri(path: &str) -> String {
    let escaped = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    std::iter::once(scheme.to_owned()).chain(path.bytes().map(escaped)).collect()
}
