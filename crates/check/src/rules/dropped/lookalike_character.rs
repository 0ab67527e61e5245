use crate::{Evidence, OnNode, Rule};

pub(crate) const RULE: Rule = Rule {
    name: "lookalike-character",
    summary: "A smart quote, non-breaking space, bullet or dash stands where YAML needs the plain character",
    explanation: "\
Web pages, chat and word processors swap these in. The file often still parses, but as something else: a line indented \
with non-breaking spaces is a top-level key, smart quotes become part of the value, and bullets turn a list into one \
string.

`--fix` retypes them. Inside real quotes or in the middle of a value the character may be meant, so that is a warning.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: None,
};
