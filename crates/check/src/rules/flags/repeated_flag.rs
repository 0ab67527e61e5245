use std::collections::BTreeSet;

use kubewright_finding::Finding;

use crate::rules::refusal::Process;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "repeated-flag",
    summary: "A flag that takes one value is given several",
    explanation: "\
v1beta4 lets a flag be listed twice. For lists and maps the values add up; for any other flag the component keeps \
the last on its command line. From 1.31 to 1.35 kubeadm sorts repeated flags by value, so that need not be the last \
one written. The same sorting can change which `service-account-issuer` comes first, and the first is the one that \
new tokens name.

Keep one entry. `--fix` deletes an exact repeat.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

const ISSUER: &str = "service-account-issuer";

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    // Cluster API refuses any repeat, which another rule reports.
    for process in Process::all(subject).filter(|_| subject.cluster_api().is_none()) {
        let singles = process.known().filter(|(_, flag)| !process.set.adds_up(flag.name));
        for name in BTreeSet::from_iter(singles.map(|(_, flag)| flag.name)) {
            repeats(process, name, findings);
        }
        findings.extend(issuers_reordered(process));
    }
}

fn repeats(process: Process<'_>, name: &str, findings: &mut Vec<Finding>) {
    let is_known = process.each(name).all(|flag| !process.is_unknown(flag.value));
    // To give one node another value is what a patch is for.
    let Some(kept) = process.get(name).filter(|kept| is_known && !kept.is_patched) else { return };
    for lost in process.each(name).filter(|flag| !std::ptr::eq(*flag, kept)) {
        let finding = if lost.value == kept.value {
            Finding::warning(RULE.name, lost.name_span.clone(), format!("{name} is given twice, with the same value"))
                .help("remove one (`--fix` does)")
                .fix(lost.remove())
        } else {
            let why =
                if process.sorts_values() { "kubeadm sorts them, and the greatest wins" } else { "the last wins" };
            Finding::error(RULE.name, lost.value_span.clone(), format!("{name} is repeated but takes one value: {why}"))
                .label(format!("{} never uses this one", process.component))
                .help("keep one entry")
        };
        findings.push(finding.related(kept.value_span.clone(), "the one that counts"));
    }
}

fn issuers_reordered(process: Process<'_>) -> Option<Finding> {
    let (written, sorted) = (process.each(ISSUER).next()?, process.each(ISSUER).min_by_key(|flag| flag.value)?);
    let is_known = process.each(ISSUER).all(|flag| !process.is_unknown(flag.value) && !flag.is_patched);
    (is_known && process.sorts_values() && written.value != sorted.value).then(|| {
        let message = format!("kubeadm sorts {ISSUER} by value, so new tokens name {} as their issuer", sorted.value);
        Finding::error(RULE.name, written.value_span.clone(), message)
            .label("written first, but only accepted and never issued")
            .help("set the order with a patch whose target is kube-apiserver")
            .related(sorted.value_span.clone(), "this one comes first")
    })
}
