//! The last pass over the findings: their order, and the comments that silence a rule on one line,
//! `# kubewright: ignore RULE[, RULE]`.

use kubewright_finding::{Finding, Span};

const MARKER: &str = "kubewright: ignore";

/// Longer than any line that a person comments. It bounds the search in a file that is all one line.
const LONGEST_TAIL: usize = 4096;

/// Drops what is silenced or said twice, and sorts the rest by place.
pub(crate) fn settle(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.retain(|finding| !is_silenced(finding));
    let order = |a: &Finding, b: &Finding| {
        let place = |finding: &Finding| (finding.span.range().start, finding.rule);
        (a.span.file(), place(a), &a.message).cmp(&(b.span.file(), place(b), &b.message))
    };
    findings.sort_by(|a, b| order(a, b).then(b.severity.cmp(&a.severity)));
    findings.dedup_by(|a, b| order(a, b).is_eq());
    findings
}

/// The comment stands at the end of the finding's line, or alone on the line above.
fn is_silenced(finding: &Finding) -> bool {
    let line = finding.span.line();
    let above = tail(&finding.span, line - 1).filter(|text| line > 1 && text.trim_start().starts_with('#'));
    tail(&finding.span, line).into_iter().chain(above).any(|text| silenced_rules(text).any(|rule| rule == finding.rule))
}

fn tail(span: &Span, line: usize) -> Option<&str> {
    let (text, range) = (span.source().text(), span.source().line_range(line));
    text.get(text.ceil_char_boundary(range.start.max(range.end.saturating_sub(LONGEST_TAIL)))..range.end)
}

/// The words after the marker. Words that name no rule, such as a reason, do no harm.
fn silenced_rules(line: &str) -> impl Iterator<Item = &str> {
    let in_comment = |(before, _): &(&str, &str)| before.trim_end().ends_with(['#', ';']);
    let names = line.split_once(MARKER).filter(in_comment).map_or("", |(_, names)| names);
    names.split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
}

#[cfg(test)]
mod tests {
    use kubewright_finding::Source;

    use super::*;

    fn survives(text: &str) -> bool {
        let at = text.find("here").unwrap();
        !settle(vec![Finding::error("some-rule", Source::new("a", text).span(at..at + 4), "")]).is_empty()
    }

    #[test]
    fn a_comment_silences_the_named_rule_on_its_own_line_or_the_next() {
        assert!(!survives("a: here # kubewright: ignore other, some-rule (we know)\r\n"));
        assert!(!survives("  # kubewright: ignore some-rule\n  a: here"));
        assert!(survives("a: here # kubewright: ignore some-rule-2"));
        assert!(survives("b: 1 # kubewright: ignore some-rule\na: here"));
        assert!(survives("a: here kubewright: ignore some-rule"));
    }
}
