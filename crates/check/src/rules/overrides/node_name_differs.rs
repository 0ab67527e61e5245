use kubewright_finding::Finding;

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "node-name-differs",
    summary: "The kubelet's `hostname-override` is not the node's name",
    explanation: "\
kubeadm puts `nodeRegistration.name`, or else the host name, into the kubelet's certificate, and then waits for a \
Node of that name. A kubelet that calls itself something else may not create its Node, so the command times out.

Set `nodeRegistration.name` and delete the flag: kubeadm passes it when it is needed.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for set in subject.kubelets() {
        let Some(flag) = set.get("hostname-override").filter(|flag| !flag.value.is_empty()) else { continue };
        let finding = match subject.written(set.kind, "nodeRegistration.name") {
            Some(name) if name.text.eq_ignore_ascii_case(flag.value) => continue,
            Some(name) => {
                let message =
                    format!("hostname-override is {}, but `nodeRegistration.name` is {}", flag.value, name.text);
                Finding::error(RULE.name, flag.value_span.clone(), message).related(name.span(), "the node's name")
            }
            None if subject.node(set.kind, "nodeRegistration.name").is_some() => continue,
            None => {
                let message = format!("hostname-override is {}, but kubeadm names the node after its host", flag.value);
                Finding::warning(RULE.name, flag.value_span.clone(), message)
            }
        };
        let help = format!("delete the flag, and set `nodeRegistration.name: {}`", flag.value);
        findings.push(finding.label("the kubelet may not register under another name").help(help));
    }
}
