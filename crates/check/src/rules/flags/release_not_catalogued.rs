use kubewright_catalog::Basis;
use kubewright_finding::Finding;

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "release-not-catalogued",
    summary: "The release is newer or older than kubewright's catalogue",
    explanation: "\
kubewright knows nothing of this release, so it judges the config by the nearest one that it knows, and reports \
warnings where it would report errors.

Update kubewright, or run `kubewright catalog learn BIN_DIR` on the release's own binaries.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let release = subject.release;
    let help = match release.basis() {
        Basis::Newer => "update kubewright, or run `kubewright catalog learn` on the release's binaries",
        Basis::Older => "pass --kubernetes-version to see what a later release makes of it",
        Basis::Measured | Basis::Learned | Basis::Inferred => return,
    };
    let written = kubewright_config::Kind::ALL.into_iter().find_map(|kind| subject.documents.written(kind));
    let document = written.map(|root| root.closest("kind").0.span.clone());
    let Some(span) = subject.context.version_span.clone().or(document) else { return };
    let message =
        format!("Kubernetes {} is not in the catalogue, so {} stands in", release.minor(), release.answered_from());
    findings.push(Finding::note(RULE.name, span, message).label("errors are reported as warnings").help(help));
}
