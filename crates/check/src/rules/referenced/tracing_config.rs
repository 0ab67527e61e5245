use kubewright_finding::Finding;

use super::decode::Format;
use super::file;
use crate::rules::refusal::{shared, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "tracing-config",
    summary: "The API server will refuse its tracing configuration",
    explanation: "\
The API server exits if the file named by `tracing-config-file` gives the collector as an http URL, or a sampling \
rate above a million.

Write the endpoint as `HOST:PORT`.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format = Format { groups: "apiserver.config.k8s.io", kinds: "TracingConfiguration", strict: since(32) };

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| {
        // Without its gate the file is not read.
        if !file.inspection.process.is_some_and(|process| process.gate_is_off("APIServerTracing")) {
            FORMAT.decode(file, shared::tracing);
        }
    });
}
