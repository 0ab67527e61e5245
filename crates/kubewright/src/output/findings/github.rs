//! Workflow commands, which GitHub Actions shows beside the lines of a pull request.

use kubewright_finding::{Finding, Severity};

use super::{full_text, redact};

pub(super) fn annotation(finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let related = finding.related.iter().map(|other| format!("{}: {}", other.span, other.message));
    let text = related.fold(full_text(finding), |text, line| text + "\n" + &redact::message(&line));
    let Finding { rule, span, .. } = finding;
    let file = escape(&redact::controls(span.file())).replace(':', "%3A").replace(',', "%2C");
    format!("::{level} file={file},line={},col={},title={rule}::{}\n", span.line(), span.column(), escape(&text))
}

/// A line end in a user's text would otherwise start another command.
fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}
