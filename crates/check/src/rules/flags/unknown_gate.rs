use kubewright_finding::Finding;

use super::gates;
use crate::rules::refusal::Process;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "unknown-gate",
    summary: "A component is given a feature gate that it does not have",
    explanation: "\
A component exits on a feature gate that it does not know, in `feature-gates` or in the `featureGates` of \
KubeletConfiguration or KubeProxyConfiguration. A gate is deleted a few releases after its feature becomes stable, \
so an old config that merely switches one on breaks on upgrade. kubeadm's own gates are not the components'. Each \
entry must read `Name=true` or `Name=false`.

Remove the gate, or mend its spelling. `--fix` deletes a removed gate whose value is now the only behaviour.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    findings.extend(gates::of_components(subject).iter().filter_map(|gate| gate.if_unknown(RULE.name)));
    for process in Process::all(subject) {
        let mut items = process.items("feature-gates");
        items.retain(|item| !item.text.trim().is_empty());
        for item in items.iter().filter(|item| item.as_gate().is_none_or(|(_, value)| value.is_none())) {
            let message = format!("feature-gates cannot hold `{}`", item.text.trim());
            let finding = Finding::error(RULE.name, item.span(), message).label(process.exits());
            findings.push(finding.help("write Name=true or Name=false, with commas between"));
        }
        let (prefixed, plain): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| item.text.trim().starts_with("kube:"));
        if let Some(item) = prefixed.first().filter(|_| !plain.is_empty() && gates::takes_prefix(process)) {
            let finding = Finding::error(RULE.name, item.span(), "feature-gates mixes gates with and without `kube:`");
            findings.push(finding.label(process.exits()).help("write them all one way"));
        }
    }
}
