//! SARIF 2.1.0, which code scanning services import.

use std::collections::{BTreeSet, HashMap};

use kubewright_finding::{Edit, Finding, Span, split_lines};
use serde_json::{Value, json};

use super::{full_text, redact};

/// Of a longer line, such as a whole file of JSON, a fingerprint takes only the finding's message.
const LONGEST_LINE: usize = 1000;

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
    let mut seen = HashMap::new();
    run["results"] = findings.iter().map(|finding| result(finding, &mut seen)).collect();
    let mut log = json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0"});
    log["runs"] = vec![run].into();
    format!("{log:#}\n")
}

fn result(finding: &Finding, seen: &mut HashMap<String, usize>) -> Value {
    let related = finding.related.iter().enumerate().map(|(id, other)| {
        json!({"id": id, "physicalLocation": location(&other.span), "message": {"text": redact::message(&other.message)}})
    });
    let mut result = json!({
        "ruleId": finding.rule,
        "level": finding.severity.name(),
        "message": {"text": full_text(finding)},
        "locations": [{"physicalLocation": location(&finding.span)}],
        "relatedLocations": related.collect::<Value>(),
        "partialFingerprints": {"kubewright/v1": fingerprint(finding, seen)},
    });
    if let Some(fix) = fix(finding) {
        result["fixes"] = json!([fix]);
    }
    result
}

/// The same while the finding's line is, wherever that moves. Equal lines of one file are numbered.
fn fingerprint(finding: &Finding, seen: &mut HashMap<String, usize>) -> String {
    // A short secret could be guessed from a hash of it.
    let line = shown_line(&finding.span).unwrap_or_else(|| redact::message(&finding.message));
    let digest =
        kubewright_pki::digest(format!("{}\0{}\0{}", finding.rule, finding.span.file(), line.trim()).as_bytes());
    let count = seen.entry(digest.clone()).and_modify(|count| *count += 1).or_insert(1);
    format!("{}:{count}", digest.trim_start_matches("sha256:").get(..32).unwrap_or_default())
}

/// The first line of `span`, with its secrets hidden.
fn shown_line(span: &Span) -> Option<String> {
    let (source, line) = (span.source(), span.line());
    (source.line_range(line).len() <= LONGEST_LINE).then(|| redact::line(source, line))
}

fn is_shown(span: &Span) -> bool {
    let source = span.source();
    let is_whole = |line| {
        source
            .text()
            .get(source.line_range(line))
            .is_some_and(|text| text.len() <= LONGEST_LINE && text.starts_with(&redact::line(source, line)))
    };
    (span.line()..=source.line_of(span.range().end)).all(is_whole)
}

/// The repair, unless its text could show a secret.
fn fix(finding: &Finding) -> Option<Value> {
    let source = finding.span.source();
    let first = split_lines(source.text()).next().unwrap_or_default();
    let line_end = ["\r\n", "\r"].into_iter().find(|end| first.ends_with(end)).unwrap_or("\n");
    let replacement = |Edit { span, replacement }: &Edit| {
        let keeps_nothing = span.text().is_empty() || replacement.is_empty();
        let is_safe =
            redact::paragraph(replacement).trim_end() == replacement.trim_end() && (keeps_nothing || is_shown(span));
        let text = replacement.replace("\r\n", "\n").replace('\n', line_end);
        is_safe.then(|| json!({"deletedRegion": location(span)["region"], "insertedContent": {"text": text}}))
    };
    let replacements = finding.fix.iter().map(replacement).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
    Some(json!({
        "description": {"text": redact::message(finding.help.as_deref().unwrap_or(finding.rule))},
        "artifactChanges": [{"artifactLocation": {"uri": uri(finding.span.file())}, "replacements": replacements}],
    }))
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
