//! Makes the safe repairs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kubewright_config::rule;
use kubewright_finding::{Edit, Finding, Source};

use crate::input::doubt::withhold_repair;
use crate::repository::{Alone, check_in_turn};
use crate::{Input, Options, Report};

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

/// Repairs `source` until no repair is left.
pub fn fix(source: &Arc<Source>, options: &Options<'_>) -> Fixed {
    let mut inputs = [Input::named(Arc::clone(source))];
    let (repaired, report) = fix_files(&mut inputs, |inputs| check_in_turn(inputs, &Alone, options));
    let [Input { source, .. }] = inputs;
    Fixed { source, repaired, remaining: report.findings }
}

/// Gives each input its repaired text. It returns the findings that were repaired, and the report of what is left.
///
/// A round that leaves a file which no longer parses is undone, and that file is repaired no further.
pub fn fix_files(inputs: &mut [Input], check: impl Fn(&[Input]) -> Report) -> (Vec<Finding>, Report) {
    let (mut report, mut repaired) = (check(inputs), Vec::new());
    let mut is_given_up = vec![false; inputs.len()];
    for _ in 0..MOST_ROUNDS {
        let before = by_file(&report.findings);
        let mut changed = Vec::new();
        for (input, is_given_up) in inputs.iter_mut().zip(&mut is_given_up).filter(|(_, is_given_up)| !**is_given_up) {
            let Some(findings) = before.get(input.source.name()) else { continue };
            let (edits, made) = compatible(&input.source, findings);
            let next = input.source.with_text(kubewright_yaml::edit::apply(input.source.text(), edits));
            if next.text() != input.source.text() {
                changed.push((std::mem::replace(&mut input.source, next), made, syntax_errors(findings), is_given_up));
            }
        }
        if changed.is_empty() {
            break;
        }
        let next = check(inputs);
        let (after, mut undone) = (by_file(&next.findings), HashMap::new());
        for (old, made, errors, is_given_up) in changed {
            *is_given_up = after.get(old.name()).is_some_and(|findings| syntax_errors(findings) > errors);
            match is_given_up {
                true => _ = undone.insert(old.name().to_owned(), old),
                false => repaired.extend(made.into_iter().cloned()),
            }
        }
        let is_sound = undone.is_empty();
        for input in inputs.iter_mut() {
            input.source = undone.remove(input.source.name()).unwrap_or_else(|| Arc::clone(&input.source));
        }
        report = if is_sound { next } else { check(inputs) };
    }
    let given_up: Vec<_> =
        inputs.iter().zip(is_given_up).filter(|(_, is)| *is).map(|(own, _)| own.source.name()).collect();
    report.findings.iter_mut().filter(|finding| given_up.contains(&finding.span.file())).for_each(withhold_repair);
    (repaired, report)
}

fn by_file(findings: &[Finding]) -> HashMap<&str, &[Finding]> {
    let files = findings.chunk_by(|a, b| a.span.file() == b.span.file());
    files.filter_map(|findings| Some((findings.first()?.span.file(), findings))).collect()
}

/// The repairs that lie in `source` and do not touch an earlier one.
fn compatible<'a>(source: &Arc<Source>, findings: &'a [Finding]) -> (Vec<&'a Edit>, Vec<&'a Finding>) {
    let mut taken: BTreeMap<usize, usize> = BTreeMap::new();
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
