use kubewright_finding::Finding;
use kubewright_yaml::Node;

use crate::input::text;
use crate::{Evidence, OnNode, Rule};

pub(super) const RULE: Rule = Rule {
    name: "foreign-document",
    summary: "A document that is not kubeadm's stands in a kubeadm config",
    explanation: "\
kubeadm does not apply other objects or write other programs' files. It ignores such a document or refuses the file, \
depending on the release and the command. kubewright checks the document together with the cluster beside it.

Keep it in a file of its own, and apply it with `kubectl` or name it in a component's flag.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: None,
};

pub(crate) fn finding(root: &Node) -> Finding {
    let kind = Some(text(root, "kind")).filter(|kind| !kind.is_empty()).unwrap_or("this document");
    Finding::warning(RULE.name, root.closest("kind").0.span.clone(), format!("kubeadm does nothing with {kind}"))
        .help("move it to a file of its own before you give this one to kubeadm")
}
