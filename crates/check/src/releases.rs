//! Checks a cluster at its release, or, where none is given, at every release that could read it.

use std::collections::HashSet;

use kubewright_catalog::{Catalog, Release};
use kubewright_finding::{Finding, Span};

use crate::input::Unit;
use crate::{FAMILIES, Family, Options, Subject, certainty};

/// What the rules find in one cluster.
pub(crate) fn check(unit: &Unit, options: &Options<'_>) -> Vec<Finding> {
    match &unit.context.version {
        Some(version) => check_at(unit, Catalog::current().release(version.minor()), FAMILIES, options),
        None => check_unversioned(unit, options),
    }
}

fn check_at(unit: &Unit, release: Release, families: &[Family], options: &Options<'_>) -> Vec<Finding> {
    let (documents, from_reading) = unit.read(release);
    let subject = Subject::new(&documents, release, &unit.context, options.surroundings);
    certainty::judge(&subject, families.iter().flat_map(|family| family.rules), from_reading)
}

/// Judges at the newest measured release. An error stands only if every other release faults the same place.
fn check_unversioned(unit: &Unit, options: &Options<'_>) -> Vec<Finding> {
    let releases = unit.possible_releases();
    let Some(&judge) = releases.iter().rfind(|release| release.is_measured()).or(releases.last()) else {
        return Vec::new();
    };
    let mut findings = check_at(unit, judge, FAMILIES, options);
    for release in releases.into_iter().filter(|release| release.minor() != judge.minor()) {
        let in_doubt: HashSet<_> = findings.iter().filter(|found| found.is_error()).map(|found| found.rule).collect();
        if in_doubt.is_empty() {
            break;
        }
        // The same fault may come under a sibling rule: a flag that is unknown here may be removed there.
        let has_doubt = |family: &Family| family.rules.iter().any(|rule| in_doubt.contains(rule.name));
        let families: Vec<_> = FAMILIES.iter().copied().filter(has_doubt).collect();
        let there = check_at(unit, release, &families, options);
        // An unmeasured release rarely gives more than a warning, and does not thereby acquit.
        let confirming = there.iter().filter(|found| found.is_error() || !release.is_measured());
        let faulted: HashSet<_> = confirming.map(|found| place(&found.span)).collect();
        for finding in findings.iter_mut().filter(|found| found.is_error()) {
            if !faulted.contains(&place(&finding.span)) {
                let why = format!(
                    "no version is given: this is an error on {}, though {} accepts it",
                    judge.minor(),
                    release.minor()
                );
                certainty::soften(finding, &why);
            }
        }
    }
    findings
}

/// By line, since one rule may point at a flag's name and its sibling at the value.
fn place(span: &Span) -> (String, usize) {
    (span.file().to_owned(), span.line())
}
