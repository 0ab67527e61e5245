use crate::{Evidence, OnNode, Rule};

/// The rules for each kind of file report under this name what the component reads past.
pub(super) const RULE: Rule = Rule {
    name: "ignored-in-file",
    summary: "A setting in a file that a flag names does nothing",
    explanation: "\
The component starts, but makes no use of part of the file: a key that it does not know and drops, the settings of an \
admission plugin that is not enabled, or a resource to encrypt that does not exist. In an audit policy a dropped key \
widens the rule that holds it.

Mend the name, enable the plugin, or remove the setting.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: None,
};
