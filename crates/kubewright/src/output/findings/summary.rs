//! What a run of `check` looked at, and what it did not.

use kubewright_check::PassedOver;
use kubewright_finding::{Finding, Severity, Span};

use super::redact;

/// The counts of one run.
#[derive(Default)]
pub struct Summary {
    /// Files in which some rule had something to judge.
    pub files: usize,
    /// Files that were read, and hold nothing for the rules.
    pub other_files: usize,
    /// Files and folders that a pattern leaves out.
    pub excluded: usize,
    pub repairs: usize,
    pub passed_over: PassedOver,
}

impl Summary {
    /// The last lines of the report for people.
    pub(super) fn text(&self, findings: &[Finding]) -> String {
        let of = |severity: Severity| findings.iter().filter(|finding| finding.severity == severity).count();
        let found =
            list([Severity::Error, Severity::Warning, Severity::Note].map(|level| count(of(level), level.name())));
        let files = count(self.files, "file").unwrap_or_else(|| "0 files".to_owned());
        let mut text = format!("Checked {files}: {}.", found.as_deref().unwrap_or("no findings"));
        text.extend(count(self.repairs, "repair").map(|made| format!(" Made {made}.")));
        let repairable = findings.iter().filter(|finding| !finding.fix.is_empty()).count();
        text.extend((repairable > 0).then(|| format!(" `--fix` can repair {repairable}.")));

        let PassedOver { documents, placeholders, fragments, silenced } = &self.passed_over;
        let passed = list([
            placed(placeholders, "placeholder"),
            placed(fragments, "fragment").map(|fragments| format!("what depends on the rest of {fragments}")),
            count(*silenced, "silenced finding"),
            count(*documents, "other document"),
            count(self.other_files, "other file"),
            count(self.excluded, "excluded path"),
        ]);
        text.extend(passed.map(|passed| format!("\nPassed over: {passed}.")));
        text + "\n"
    }
}

fn count(number: usize, noun: &str) -> Option<String> {
    (number > 0).then(|| format!("{number} {noun}{}", if number == 1 { "" } else { "s" }))
}

/// With the first place. `-v 1` lists them all.
fn placed(spans: &[Span], noun: &str) -> Option<String> {
    let (first, more) = (spans.first()?, if spans.len() > 1 { ", ..." } else { "" });
    Some(format!("{} ({}:{}{more})", count(spans.len(), noun)?, redact::controls(first.file()), first.line()))
}

fn list<const N: usize>(parts: [Option<String>; N]) -> Option<String> {
    Some(Vec::from_iter(parts.into_iter().flatten()).join(", ")).filter(|list| !list.is_empty())
}
