//! The work on one file or one built object, which needs nothing of the others any more.

use kubewright_catalog::Version;
use kubewright_config::has_placeholder;
use kubewright_finding::{Finding, Related, Span};
use kubewright_yaml::{Node, embedded_places};

use crate::input::doubt::{holds_regardless, withhold_repair};
use crate::input::loose::{self, Loose};
use crate::input::{Part, Unit, text};
use crate::{Options, Origin, releases};

#[derive(Default)]
pub(super) struct Job {
    pub(super) parts: Vec<Part>,
    pub(super) loose: Vec<Loose>,
    /// The version for a cluster that gives none.
    pub(super) version: Option<Version>,
    /// For an object that kustomize builds: its document, and then each patch.
    pub(super) built_from: Vec<Span>,
    /// What is wrong already.
    pub(super) findings: Vec<Finding>,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) findings: Vec<Finding>,
    /// Findings in files that were judged without their cluster. Those that a cluster makes too are dropped.
    pub(super) without_cluster: Vec<Finding>,
    pub(super) placeholders: Vec<Span>,
    pub(super) fragments: Vec<Span>,
    /// The files of which more might be found if more were known.
    pub(super) half_known: Vec<String>,
    pub(super) built_from: Vec<Span>,
}

impl Job {
    pub(super) fn run(self, options: &Options<'_>) -> Outcome {
        let mut outcome = Outcome { findings: self.findings, built_from: self.built_from, ..Outcome::default() };
        let mut units: Vec<_> =
            self.parts.into_iter().flat_map(|part| part.into_units(options, &mut outcome.findings)).collect();
        let of_fragments: Vec<_> = units.iter().flat_map(Loose::of_fragment).collect();
        for loose in self.loose.iter().chain(&of_fragments) {
            let mut strings = Vec::new();
            loose.root().strings(&|_| false, &mut strings);
            strings.retain(|string| string.as_str().is_some_and(has_placeholder));
            outcome.placeholders.extend(strings.iter().map(|string| string.span.clone()));
            outcome.half_known.push(loose.text.span.file().to_owned());
            units.extend(loose.units());
        }
        for mut unit in units {
            let context = &mut unit.context;
            context.placeholders = true;
            if let Some(command) = options.command.filter(|_| !unit.is_made_up) {
                (context.commands, context.command_given) = (vec![command], true);
            }
            if options.version.is_some() || context.version.is_none() && self.version.is_some() {
                (context.version, context.version_span) = (options.version.clone().or(self.version.clone()), None);
            }
            outcome.add(&unit, options);
        }
        if let [base, .., last_patch] = outcome.built_from.as_slice() {
            for finding in outcome.findings.iter_mut().filter(|finding| !holds_regardless(finding)) {
                explain_overlay(finding, base, last_patch);
            }
        }
        outcome
    }
}

impl Outcome {
    fn add(&mut self, unit: &Unit, options: &Options<'_>) {
        let mut findings = releases::check(unit, options);
        unit.doubt.temper(&mut findings, 0);
        let mut placeholders = unit.strings();
        placeholders.retain(|string| string.as_str().is_some_and(has_placeholder));
        // What kustomize replaces does not look like a placeholder where it is written.
        let is_replaced =
            |span: &Span| !has_placeholder(span.text()) && placeholders.iter().any(|own| own.span == *span);
        findings.retain(|finding| !unit.doubt.is_assembled || !is_replaced(&finding.span));
        findings.iter_mut().for_each(|finding| place_in_repository(finding, unit));
        if let Some(own) = &unit.only_for {
            findings.retain(|finding| finding.span.file() == own.name());
        }
        if unit.is_made_up {
            loose::without_made_up(&mut findings, unit);
            return self.without_cluster.append(&mut findings);
        }
        self.findings.append(&mut findings);
        self.placeholders.extend(placeholders.iter().map(|string| string.span.clone()));
        self.placeholders.extend(unit.context.version_span.clone().filter(|span| has_placeholder(span.text())));
        let start = unit.documents.first().and_then(|document| document.root.get("kind")).map(|kind| kind.span.clone());
        self.fragments.extend(start.filter(|_| unit.doubt.is_fragment));
        let lacks_cluster = unit.context.version.is_none()
            && (!unit.has_control_plane() || !matches!(unit.context.origin, Origin::File));
        if lacks_cluster || unit.context.hidden.is_some() {
            self.half_known.extend(unit.documents.iter().map(|document| document.root.span.file().to_owned()));
        }
    }
}

/// Rules know a file of the node by its path there. If the repository holds it, the finding belongs in that copy.
fn place_in_repository(finding: &mut Finding, unit: &Unit) {
    let in_repository = |span: &Span| {
        let file = unit.context.files.iter().find(|file| text(file, "path") == span.file())?;
        Some(embedded_places(file.get("content")?)(span.range()))
    };
    if let Some(span) = in_repository(&finding.span) {
        finding.span = span;
        withhold_repair(finding);
    }
    let is_given = |span: &Span| {
        let holds = |file: &Node| file.span.file() == span.file() && file.span.range().contains(&span.range().start);
        unit.context.files.iter().any(holds) && unit.documents.iter().all(|document| !holds(&document.root))
    };
    let mut is_placed = is_given(&finding.span);
    let is_about_patch = holds_regardless(finding);
    for related in &mut finding.related {
        let moved = in_repository(&related.span);
        // A fault of a referenced config has its true place, but is placed on the flag. What such a file names in
        // turn is a fault of the Pod's volumes, and stays there.
        let is_the_fault = if moved.is_some() { is_about_patch } else { is_given(&related.span) };
        related.span = moved.unwrap_or_else(|| related.span.clone());
        if is_the_fault && !std::mem::replace(&mut is_placed, true) {
            std::mem::swap(&mut finding.span, &mut related.span);
            related.message = "the config leads to it here".to_owned();
        }
    }
}

/// The base may be sound by itself, and advice to add to a list would empty it if it were followed in the patch.
fn explain_overlay(finding: &mut Finding, base: &Span, patch: &Span) {
    if finding.span.file() == base.file() {
        let start = patch.range().start;
        let first_line = patch.text().lines().next().unwrap_or_default();
        let place = patch.source().span(start..start + first_line.len());
        finding.related.push(Related { span: place, message: "in the build that ends with this patch".to_owned() });
    }
    if let Some(help) = finding.help.as_mut().filter(|help| help.contains("extraVolumes")) {
        help.push_str("; a list in a kustomize patch replaces the base's, so repeat the base's items there");
    }
}
