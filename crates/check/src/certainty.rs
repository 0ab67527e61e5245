//! What cannot be known is never an error. Every finding passes through here.

use std::collections::HashSet;
use std::ops::Range;

use kubewright_catalog::{Basis, Catalog};
use kubewright_config::rule::WRONG_TYPE;
use kubewright_finding::{Finding, LINE_BREAKS, Severity};

use crate::rules::dropped::{past_limit, quoted_value};
use crate::subject::Patched;
use crate::{Evidence, Rule, Subject};

/// Runs `rules`, adds their findings to those met while reading, and takes back what cannot be known.
pub(crate) fn judge<'r>(
    subject: &Subject<'_>,
    rules: impl Iterator<Item = &'r Rule>,
    mut findings: Vec<Finding>,
) -> Vec<Finding> {
    let patched = Patched::of(subject);
    let after_patches = patched.as_ref().map(|patched| subject.after(patched));
    let subject = after_patches.as_ref().unwrap_or(subject);
    if let Some(refusal) = past_limit::refusal(subject) {
        findings.push(refusal);
        return findings;
    }
    let from_reading = findings.len();
    rules.filter_map(|rule| rule.check).for_each(|check| check(subject, &mut findings));
    let mut from_rules = findings.split_off(from_reading);
    // A value of the wrong type is read as empty, which is not what the user wrote.
    let mistyped: HashSet<_> = findings.iter().filter(|found| found.rule == WRONG_TYPE).map(place).collect();
    from_rules.retain(|finding| !is_about_placeholder(subject, finding) && !mistyped.contains(&place(finding)));
    let is_repaired =
        |found: &Finding| crate::rule(found.rule).is_some_and(|rule| rule.on_node == crate::OnNode::Repaired);
    from_rules.retain(|finding| !(subject.context.has_inventory && is_repaired(finding)));
    findings.append(&mut from_rules);
    quoted_value::merge_with_effects(&mut findings);

    let patches_unseen = subject.has_unseen_patches();
    for finding in findings.iter_mut().filter(|finding| finding.is_error()) {
        let evidence = crate::rule(finding.rule).map_or(Evidence::Line, |rule| rule.evidence);
        if let Some(doubt) = doubt(subject, evidence, patches_unseen) {
            soften(finding, &doubt);
        }
    }
    findings.iter_mut().for_each(|finding| subject.tie_to_config(finding));
    findings
}

/// Makes an error a warning, and says why. A repair of what may not be broken is not safe.
pub(crate) fn soften(finding: &mut Finding, why: &str) {
    finding.severity = Severity::Warning;
    finding.message = format!("{} ({why})", finding.message);
    finding.fix.clear();
}

/// For a fault that was confirmed on the measured releases, but that the catalogue does not hold: past them, it is
/// only likely. A release outside the catalogue is doubted for every rule.
pub(crate) fn as_tried(subject: &Subject<'_>, mut finding: Finding) -> Finding {
    let release = subject.release;
    if finding.is_error()
        && release.basis() != Basis::Newer
        && let Some(newest) = Catalog::embedded().measured_versions().last().map(|version| version.minor())
        && release.minor() > newest
    {
        soften(&mut finding, &format!("as of {newest}; not confirmed on {}", release.minor()));
    }
    finding
}

fn place(finding: &Finding) -> (&str, Range<usize>) {
    (finding.span.file(), finding.span.range())
}

fn is_about_placeholder(subject: &Subject<'_>, finding: &Finding) -> bool {
    let text = finding.span.text();
    !text.contains(LINE_BREAKS) && subject.is_unknown(text)
}

fn doubt(subject: &Subject<'_>, evidence: Evidence, patches_unseen: bool) -> Option<String> {
    let release = subject.release;
    if matches!(release.basis(), Basis::Newer | Basis::Older) {
        return Some(format!("judged by {}, as {} is not in the catalogue", release.answered_from(), release.minor()));
    }
    match (evidence, subject.context.hidden) {
        (Evidence::Config | Evidence::Pods, Some(hidden)) => Some(format!("unless {hidden} changes that")),
        (Evidence::Pods, None) if patches_unseen => Some("unless a patch file, not seen, changes that".to_owned()),
        _ => None,
    }
}
