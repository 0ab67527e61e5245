//! The last pass over the findings: their order, and the comments that silence a rule,
//! `# kubewright: ignore RULE[, RULE]` and `# kubewright: ignore-file RULE[, RULE]`.

pub(crate) mod faults;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kubewright_finding::{Finding, LINE_BREAKS, Source, Span, nearest};

use crate::Options;

const MARKER: &str = "kubewright";
const VERBS: [&str; 2] = ["ignore", "ignore-file"];

/// Longer than any comment that a person writes. It bounds the search in a file that is all one line.
const LONGEST_COMMENT: usize = 4096;
const MOST_COMMENTS: usize = 5000;

/// Drops what is silenced or said twice, and sorts the rest by place.
pub(crate) fn settle(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut comments = HashMap::new();
    findings.retain(|finding| {
        let source = finding.span.source();
        let own =
            comments.entry((source.name().to_owned(), source.text().len())).or_insert_with(|| Comments::of(source));
        !own.silences(finding)
    });
    sort(&mut findings);
    findings
}

/// Sorts by place, and drops what is said twice.
pub(crate) fn sort(findings: &mut Vec<Finding>) {
    let order = |a: &Finding, b: &Finding| {
        let place = |finding: &Finding| (finding.span.range().start, finding.rule);
        (a.span.file(), place(a), &a.message).cmp(&(b.span.file(), place(b), &b.message))
    };
    findings.sort_by(|a, b| order(a, b).then(b.severity.cmp(&a.severity)));
    findings.dedup_by(|a, b| order(a, b).is_eq());
}

/// One rule in one comment.
struct Suppression {
    name: Span,
    lines: RangeInclusive<usize>,
    /// It was used, or is only mentioned in the comment's reason.
    is_excused: bool,
}

/// The silencing comments of a file.
#[derive(Default)]
pub(crate) struct Comments {
    suppressions: Vec<Suppression>,
    misspelt: Vec<Finding>,
}

impl Comments {
    pub(crate) fn of(source: &Arc<Source>) -> Self {
        let (text, mut comments) = (source.text(), Self::default());
        let opens_comment = |at: &usize| {
            text.get(..*at).is_some_and(|before| before.trim_end_matches([' ', '\t']).ends_with(['#', ';']))
        };
        // Comments that are stacked above an item share its lines.
        let mut last = (0, 0);
        for at in text.match_indices(MARKER).map(|(at, _)| at).filter(opens_comment).take(MOST_COMMENTS) {
            let start = at + MARKER.len();
            let tail = text.get(start..text.floor_char_boundary(start + LONGEST_COMMENT)).unwrap_or_default();
            let tail = source.span(start..start + tail.find(LINE_BREAKS).unwrap_or(tail.len()));
            let line = tail.line();
            let is_alone = line_text(source, line).trim_start().starts_with(['#', ';']);
            if !is_alone || line > last.0 {
                let target = if is_alone { next_setting(source, line) } else { line };
                last = (target, end_of_item(source, target));
            }
            comments.read(&tail, line..=last.1);
        }
        comments
    }

    /// Reads what follows the marker. Any rule among its words is silenced, and the rest is the reason.
    fn read(&mut self, tail: &Span, lines: RangeInclusive<usize>) {
        let words = words(tail);
        let Some(((verb, _), names)) = words.split_first() else { return };
        let is_rule = |word: &Span| crate::rule(word.text()).is_some();
        if !tail.text().starts_with(':') || !VERBS.contains(&verb.text()) {
            // Prose may start with the program's name too.
            let is_close = tail.text().starts_with(':') && nearest(verb.text(), VERBS).is_some();
            if is_close || verb.text() != "explain" && names.first().is_some_and(|(first, _)| is_rule(first)) {
                self.misspelt.push(faults::unknown_verb(verb.clone()));
            }
            return;
        }
        let lines = if verb.text() == "ignore" { lines } else { 0..=usize::MAX };
        self.misspelt.extend(names.is_empty().then(|| faults::no_rule(verb.clone())));
        let mut is_listed = true;
        for (position, (name, before)) in names.iter().enumerate() {
            is_listed &= position == 0 || matches!(before.trim(), "" | ",");
            if is_rule(name) {
                self.suppressions.push(Suppression {
                    name: name.clone(),
                    lines: lines.clone(),
                    is_excused: !is_listed,
                });
            } else {
                let looks_like_one =
                    before.trim() == "," && name.text().contains('-') || faults::meant_rule(name.text()).is_some();
                let is_alone = position == 0 && !names.iter().any(|(other, _)| is_rule(other));
                is_listed &= looks_like_one || is_alone;
                self.misspelt.extend(is_listed.then(|| faults::unknown_rule(name.clone())));
            }
        }
    }

    pub(crate) fn silences(&mut self, finding: &Finding) -> bool {
        let is_for_it =
            |own: &&mut Suppression| own.name.text() == finding.rule && own.lines.contains(&finding.span.line());
        self.suppressions.iter_mut().filter(is_for_it).map(|own| own.is_excused = true).count() > 0
    }

    /// What is wrong with the comments. Given the `options` of a run that saw everything, the unused ones too.
    pub(crate) fn faults(&self, options: Option<&Options<'_>>) -> Vec<Finding> {
        let unused = self.suppressions.iter().filter(|own| !own.is_excused);
        self.misspelt
            .iter()
            .cloned()
            .chain(unused.filter_map(|own| faults::unused(own.name.clone(), options?)))
            .collect()
    }
}

/// Each word of `span`, with what stands before it.
fn words(span: &Span) -> Vec<(Span, &str)> {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let (text, mut words, mut done) = (span.text(), Vec::new(), 0);
    while let Some(start) =
        text.get(done..).and_then(|rest| Some(done + rest.find(|c: char| c.is_ascii_alphanumeric())?))
    {
        let end =
            text.get(start..).and_then(|rest| rest.find(|c| !is_letter(c))).map_or(text.len(), |length| start + length);
        let offset = span.range().start;
        words.push((span.source().span(offset + start..offset + end), text.get(done..start).unwrap_or_default()));
        done = end;
    }
    words
}

fn line_text(source: &Source, line: usize) -> &str {
    source.text().get(source.line_range(line)).unwrap_or_default()
}

/// The first line after `line` that is no comment.
fn next_setting(source: &Source, line: usize) -> usize {
    (line + 1..).find(|next| !line_text(source, *next).trim_start().starts_with(['#', ';'])).unwrap_or(line)
}

/// The last line of the list item that starts on `line`; `line` itself if none does.
fn end_of_item(source: &Source, line: usize) -> usize {
    let indent = |text: &str| text.len() - text.trim_start_matches(' ').len();
    let first = line_text(source, line);
    if first.split_whitespace().next() != Some("-") {
        return line;
    }
    let later = (line + 1..).map(|number| (number, line_text(source, number))).take_while(|(_, text)| !text.is_empty());
    let settings = later.filter(|(_, text)| !text.trim().is_empty() && !text.trim_start().starts_with(['#', '{', '%']));
    settings.take_while(|(_, text)| indent(text) > indent(first)).last().map_or(line, |(number, _)| number)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survives(text: &str) -> bool {
        let at = text.find("here").unwrap();
        !settle(vec![Finding::error("flag-type", Source::new("a", text).span(at..at + 4), "")]).is_empty()
    }

    #[test]
    fn a_comment_silences_the_named_rule_on_its_own_line_or_the_next() {
        assert!(!survives("a: here # kubewright: ignore other, flag-type (we know)\r\n"));
        assert!(!survives("  # kubewright: ignore flag-type\n  # because\n  a: here"));
        assert!(survives("a: here # kubewright: ignore flag-type-2"));
        assert!(survives("b: 1 # kubewright: ignore flag-type\na: here"));
        assert!(survives("a: here kubewright: ignore flag-type"));
    }

    #[test]
    fn a_comment_on_an_item_covers_that_item_alone() {
        assert!(!survives("# kubewright: ignore flag-type\n- name: a\n\n# old\n  value: here\n"));
        assert!(!survives("  - name: a #kubewright:ignore flag-type\r    value: here"));
        assert!(survives("# kubewright: ignore flag-type\n- name: a\n- name: b\n  value: here\n"));
        assert!(survives("# kubewright: ignore flag-type\nkey:\n  value: here\n"));
    }

    #[test]
    fn a_comment_for_the_file_may_stand_anywhere() {
        assert!(!survives("a: here\n---\n# kubewright: ignore-file flag-type\n"));
    }
}
