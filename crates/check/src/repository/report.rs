//! Gathers what the jobs found, file by file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use kubewright_config::rule;
use kubewright_finding::{Finding, Span};

use super::job::Outcome;
use super::{Member, Tree};
use crate::Options;
use crate::input::doubt::withhold_repair;
use crate::rules::dropped::past_limit;
use crate::silence::{self, Comments};

/// What came of checking some files.
#[derive(Debug, Default)]
pub struct Report {
    /// By input, and then by place. Those in other files, such as a kustomize base, come last.
    pub findings: Vec<Finding>,
    /// For each input, whether any rule had something to judge in it.
    pub examined: Vec<bool>,
    pub passed_over: PassedOver,
}

/// What the examined files hold that was not judged, or not in full.
#[derive(Debug, Default)]
pub struct PassedOver {
    /// Documents that no rule reads.
    pub documents: usize,
    /// Values that some other tool fills in.
    pub placeholders: Vec<Span>,
    /// Parts of a config whose rest is not seen.
    pub fragments: Vec<Span>,
    /// Findings that a comment or the project silences.
    pub silenced: usize,
}

type Place = (String, usize, &'static str);

fn place(finding: &Finding) -> Place {
    (finding.span.file().to_owned(), finding.span.range().start, finding.rule)
}

impl Report {
    pub(super) fn new(
        members: Vec<Member<'_>>,
        mut outcomes: Vec<Outcome>,
        tree: &dyn Tree,
        options: &Options<'_>,
    ) -> Self {
        withhold_disputed_repairs(&mut outcomes);
        let mut report = Self::default();
        let mut by_file: BTreeMap<String, Vec<Finding>> = BTreeMap::new();
        let (mut half_known, mut built) = (HashSet::new(), HashSet::new());
        let with_cluster: HashSet<_> = outcomes.iter().flat_map(|outcome| &outcome.findings).map(place).collect();
        for mut outcome in outcomes {
            outcome.without_cluster.retain(|finding| !with_cluster.contains(&place(finding)));
            for finding in outcome.findings.into_iter().chain(outcome.without_cluster) {
                by_file.entry(finding.span.file().to_owned()).or_default().push(finding);
            }
            report.passed_over.placeholders.append(&mut outcome.placeholders);
            report.passed_over.fragments.append(&mut outcome.fragments);
            half_known.extend(outcome.half_known);
            built.extend(outcome.built_from.iter().map(|span| span.file().to_owned()));
        }
        for Member { input, file, .. } in members {
            let mut findings = by_file.remove(input.source.name()).unwrap_or_default();
            let is_ours = input.is_named || !file.is_foreign();
            findings.extend(file.findings.into_iter().filter(|_| is_ours));
            let is_examined = file.is_examined || !findings.is_empty();
            report.examined.push(is_examined);
            if !is_examined {
                continue;
            }
            report.passed_over.documents += file.other_documents;
            withhold_shared_repairs(&mut findings, &file.shared);
            // A base that is named alone may have its comments for an overlay.
            let lacks_overlays = !input.is_in_folder && built.contains(input.source.name());
            let is_known = !lacks_overlays
                && !half_known.contains(input.source.name())
                && findings.iter().all(|found| found.rule != rule::YAML_SYNTAX);
            let mut comments = Comments::of(&input.source);
            report.silence(&mut findings, |finding| comments.silences(finding));
            let mut faults = comments.faults(is_known.then_some(options));
            faults.retain(|fault| !comments.silences(fault));
            findings.append(&mut faults);
            report.add(findings, tree);
        }
        // A file that was not asked for is never repaired.
        for mut findings in by_file.into_values() {
            let Some(mut comments) = findings.first().map(|first| Comments::of(&Arc::clone(first.span.source())))
            else {
                continue;
            };
            findings.iter_mut().for_each(withhold_repair);
            report.silence(&mut findings, |finding| comments.silences(finding));
            report.add(findings, tree);
        }
        for spans in [&mut report.passed_over.placeholders, &mut report.passed_over.fragments] {
            spans.sort_by(|a, b| (a.file(), a.range().start).cmp(&(b.file(), b.range().start)));
            spans.dedup();
        }
        report
    }

    fn silence(&mut self, findings: &mut Vec<Finding>, mut is_silenced: impl FnMut(&Finding) -> bool) {
        silence::sort(findings);
        self.passed_over.silenced += findings.extract_if(.., |finding| is_silenced(finding)).count();
    }

    fn add(&mut self, mut findings: Vec<Finding>, tree: &dyn Tree) {
        self.silence(&mut findings, |finding| tree.ignores(finding));
        self.findings.extend(past_limit::shorten(findings));
    }
}

/// A base or a component serves several builds. It is repaired only as every one of them wants.
fn withhold_disputed_repairs(outcomes: &mut [Outcome]) {
    let mut uses: HashMap<String, HashMap<Range<usize>, usize>> = HashMap::new();
    let mut votes: HashMap<Place, usize> = HashMap::new();
    for outcome in outcomes.iter().filter(|outcome| !outcome.built_from.is_empty()) {
        for span in &outcome.built_from {
            *uses.entry(span.file().to_owned()).or_default().entry(span.range()).or_default() += 1;
        }
        let repairable: HashSet<_> =
            outcome.findings.iter().filter(|finding| !finding.fix.is_empty()).map(place).collect();
        repairable.into_iter().for_each(|place| *votes.entry(place).or_default() += 1);
    }
    for finding in
        outcomes.iter_mut().filter(|outcome| !outcome.built_from.is_empty()).flat_map(|own| &mut own.findings)
    {
        if finding.fix.is_empty() {
            continue;
        }
        let mut documents = uses.get(finding.span.file()).into_iter().flatten();
        let builds = documents.find(|(range, _)| range.contains(&finding.span.range().start)).map(|(_, count)| count);
        if votes.get(&place(finding)) < builds {
            withhold_repair(finding);
        }
    }
}

/// What an alias repeats may be right in its other uses. Nor is a file repaired for a finding in another.
fn withhold_shared_repairs(findings: &mut [Finding], shared: &[Span]) {
    let mut shared: Vec<_> = shared.iter().map(Span::range).collect();
    shared.sort_by_key(|range| range.start);
    let mut furthest = 0;
    for range in &mut shared {
        furthest = furthest.max(range.end);
        range.end = furthest;
    }
    let is_shared = |edit: Range<usize>| {
        let before = shared.get(..shared.partition_point(|range| range.start <= edit.end));
        before.and_then(<[_]>::last).is_some_and(|range| range.end >= edit.start)
    };
    for finding in findings {
        if finding.fix.iter().any(|edit| edit.span.file() != finding.span.file() || is_shared(edit.span.range())) {
            withhold_repair(finding);
        }
    }
}
