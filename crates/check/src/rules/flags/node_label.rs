use kubewright_catalog::Component;
use kubewright_finding::Finding;

use crate::certainty::as_tried;
use crate::rules::refusal::{Item, Process, forms, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "node-label",
    summary: "The kubelet is given a label that it may not put on its node",
    explanation: "\
A node must not be able to choose its own role, so the kubelet exits if `node-labels` holds a label under \
`kubernetes.io` or `k8s.io`, other than those under `node.kubernetes.io` and `kubelet.kubernetes.io` and a few \
well-known ones. It also exits on a malformed label.

Use a prefix of your own, or set the label from outside: with `kubectl label`, or in Cluster API on the Machine's \
template.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

const OPEN_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const WELL_KNOWN: [&str; 10] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject).filter(|process| process.component == Component::Kubelet) {
        let found = process.items("node-labels").into_iter().filter_map(|item| judge(process, item));
        findings.extend(found.map(|finding| as_tried(subject, finding.label(process.exits()))));
    }
}

fn judge(process: Process<'_>, item: Item<'_>) -> Option<Finding> {
    let (key, value) = item.as_pair();
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_open = WELL_KNOWN.contains(&key) || OPEN_DOMAINS.iter().any(|open| forms::is_within(domain, open));
    if forms::is_kubernetes_domain(domain) && !is_open {
        let message = format!("the kubelet may not give its own node the label {key}");
        let help = "use a prefix of your own, or set it with `kubectl label node` once the node has joined";
        return Some(Finding::error(RULE.name, item.flag.span_of(key), message).help(help));
    }
    // Quotes may be meant for systemd, and a space is reported as such.
    let is_plain = !key.is_empty() && !item.flag.value.contains(['"', '\'']) && !value.contains(' ');
    let is_valid = forms::is_label_key(key) && forms::is_label_value(value);
    (is_plain && !is_valid && process.is_at(&since(25))).then(|| {
        Finding::error(RULE.name, item.span(), format!("`{}` is not a label", item.text.trim())).help(
            "write [PREFIX/]NAME=VALUE, with at most 63 letters, digits, `-`, `_` and `.` in the name and the value",
        )
    })
}
