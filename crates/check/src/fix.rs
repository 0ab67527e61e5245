//! Makes the safe repairs.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubewright_config::rule;
use kubewright_finding::{Edit, Finding, Source, Span};

use crate::{Options, check};

/// Repairs that touch the same text take a round each, and one repair can uncover the next fault.
const MOST_ROUNDS: usize = 32;

/// A text after `--fix`.
#[derive(Debug)]
pub struct Fixed {
    pub source: Arc<Source>,
    /// The findings whose repairs were made, each placed in the text as it then was.
    pub repaired: Vec<Finding>,
    /// What is still wrong.
    pub remaining: Vec<Finding>,
}

/// Repairs `source` until no repair is left. A round that leaves text which no longer parses is undone.
pub fn fix(source: &Arc<Source>, options: &Options<'_>) -> Fixed {
    let mut fixed = Fixed { source: Arc::clone(source), repaired: Vec::new(), remaining: check(source, options) };
    for _ in 0..MOST_ROUNDS {
        let (edits, repaired) = compatible(&fixed.source, &fixed.remaining);
        let next = source.with_text(kubewright_yaml::edit::apply(fixed.source.text(), edits));
        if next.text() == fixed.source.text() {
            break;
        }
        let remaining = check(&next, options);
        if syntax_errors(&remaining) > syntax_errors(&fixed.remaining) {
            break;
        }
        fixed.repaired.extend(repaired.into_iter().cloned());
        (fixed.source, fixed.remaining) = (next, remaining);
    }
    fixed
}

/// The repairs that lie in `source` and do not touch an earlier one.
fn compatible<'a>(source: &Arc<Source>, findings: &'a [Finding]) -> (Vec<&'a Edit>, Vec<&'a Finding>) {
    let mut taken: BTreeMap<usize, usize> = BTreeMap::new();
    // What an alias repeats may be right in its other uses.
    let mut shared: Vec<_> = kubewright_yaml::parse_template(source).parsed.shared.iter().map(Span::range).collect();
    shared.sort_by_key(|range| range.start);
    for range in shared {
        match taken.last_entry().filter(|last| *last.get() >= range.start) {
            Some(mut last) => _ = last.insert(range.end.max(*last.get())),
            None => _ = taken.insert(range.start, range.end),
        }
    }
    let (mut edits, mut repaired) = (Vec::new(), Vec::new());
    for finding in findings.iter().filter(|finding| !finding.fix.is_empty()) {
        let is_free = |edit: &Edit| {
            let range = edit.span.range();
            let touches = taken.range(..=range.end).next_back().is_some_and(|(_, end)| *end >= range.start);
            Arc::ptr_eq(edit.span.source(), source) && !touches
        };
        if finding.fix.iter().all(is_free) {
            taken.extend(finding.fix.iter().map(|edit| (edit.span.range().start, edit.span.range().end)));
            edits.extend(&finding.fix);
            repaired.push(finding);
        }
    }
    (edits, repaired)
}

fn syntax_errors(findings: &[Finding]) -> usize {
    findings.iter().filter(|finding| matches!(finding.rule, rule::YAML_SYNTAX | rule::DUPLICATE_KEY)).count()
}
