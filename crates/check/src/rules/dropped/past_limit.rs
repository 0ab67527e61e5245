use kubewright_finding::{Finding, Span};

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "past-limit",
    summary: "The input is too large to check in full",
    explanation: "\
Some rules compare every flag with every volume, so a cluster may have at most 1,000 flags, volumes and declared files \
together. A file shows at most 5,000 findings, the worst first. Real configs are far below both.

Split the input, or mend what is shown and run again.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: None,
};

const MOST_SETTINGS: usize = 1000;
const MOST_FINDINGS: usize = 5000;

/// The refusal of a cluster on which the rules must not be run.
pub(crate) fn refusal(subject: &Subject<'_>) -> Option<Finding> {
    let cluster = subject.documents.cluster.as_ref();
    let components =
        cluster.into_iter().flat_map(|doc| [&doc.api_server.component, &doc.controller_manager, &doc.scheduler]);
    let volumes: usize = components.map(|component| component.extra_volumes.len()).sum();
    let count = subject.flags().count() + volumes + subject.cluster_api().map_or(0, |object| object.files().len());
    if count <= MOST_SETTINGS {
        return None;
    }
    let place = cluster.map(|doc| doc.span("kind")).or(subject.cluster_api().map(|object| object.span()));
    let place = place.or(subject.flags().next().map(|flag| flag.name_span.clone()))?;
    let message = format!("{count} flags, volumes and files are more than the limit of {MOST_SETTINGS}");
    Some(
        Finding::error(RULE.name, place, message)
            .label("this cluster was not checked")
            .help("mount folders, not single files"),
    )
}

/// The refusal of the configs that a file carries in strings, from this one on.
pub(crate) fn carried(span: Span, most: usize) -> Finding {
    Finding::error(RULE.name, span, format!("the configs in this file's strings hold more than {most} values"))
        .label("from here on they were not checked")
        .help("split the file")
}

/// The refusal of a kustomization.
pub(crate) fn build(span: Span, most: usize) -> Finding {
    Finding::error(RULE.name, span, format!("this build takes in more than {most} folders and objects"))
        .label("it was not checked")
        .help("check the folders below it one by one")
}

/// Keeps the worst of a file's findings, and says that there were more.
pub(crate) fn shorten(mut findings: Vec<Finding>) -> Vec<Finding> {
    if findings.len() > MOST_FINDINGS {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let rest = findings.split_off(MOST_FINDINGS);
        let message = format!("{} more findings are not shown: the limit is {MOST_FINDINGS} a file", rest.len());
        findings.extend(rest.first().map(|first| Finding::note(RULE.name, first.span.clone(), message)));
    }
    findings
}
