//! The pages of the rules that the `config` crate reports while it reads and validates.

use kubewright_config::rule;

use crate::{Evidence, OnNode, Rule};

const fn fatal(name: &'static str, summary: &'static str, explanation: &'static str) -> Rule {
    Rule { name, summary, explanation, evidence: Evidence::Line, on_node: OnNode::StopsStock, check: None }
}

/// `kubeadm config validate` refuses these, but `init` and `join` only warn.
const fn dropped(name: &'static str, summary: &'static str, explanation: &'static str) -> Rule {
    Rule { on_node: OnNode::Stops, ..fatal(name, summary, explanation) }
}

pub(super) const YAML_SYNTAX: Rule = fatal(
    rule::YAML_SYNTAX,
    "The text is not YAML, or is past a limit",
    "\
kubeadm cannot read the file at all. The usual causes are a tab in the indentation, a missing space after a colon, and \
text pasted from a web page; the message names such a character. The file's other documents are still checked.

In a template with conditions or loops this is a warning, since the rendered text may be sound.",
);

pub(super) const DUPLICATE_KEY: Rule = dropped(
    rule::DUPLICATE_KEY,
    "A key is set twice in one map, and only the last value survives",
    "\
The later value replaces the earlier one whole: two `extraArgs` maps are not merged. `kubeadm init` warns and goes on, \
and `kubectl` says nothing. A second `kind` means that a `---` line is missing, and the first document is lost.

Merge the two. To give one flag twice, use kubeadm's v1beta4, whose flags are a list.",
);

pub(super) const UNKNOWN_FIELD: Rule = dropped(
    rule::UNKNOWN_FIELD,
    "A key is misspelt, mis-cased, misindented or from another version, so its setting is dropped",
    "\
`kubeadm init` and `join` print a warning among many others and go on without the setting. The help says what the key \
was probably meant to be, and `--fix` mends a wrong case.

It is only a warning if the key carries no setting (`metadata`, or an empty value), or if an unmeasured release or a \
vendor's Cluster API may have added it.",
);

pub(super) const WRONG_TYPE: Rule = fatal(
    rule::WRONG_TYPE,
    "A value has a type or shape that its field cannot hold",
    "\
kubeadm refuses the whole file. Flag values are strings, so `true` and `30` need quotes; `--fix` adds them. Flags are \
a map up to kubeadm's v1beta3 and Cluster API's v1beta1, and a list of `name` and `value` after that; `--fix` converts them.",
);

pub(super) const INVALID_VALUE: Rule = fatal(
    rule::INVALID_VALUE,
    "kubeadm's own validation refuses a value",
    "\
These are the checks that `kubeadm config validate` makes: addresses, names, subnets and their sizes, tokens, paths \
and versions. kubeadm stops before it changes anything. Under Cluster API it does so on the new machine, which then \
never becomes a node.",
);

pub(super) const API_VERSION: Rule = fatal(
    rule::API_VERSION,
    "The release does not read this `apiVersion` or `kind`",
    "\
Each kubeadm reads two or three versions of its API: v1beta2 up to 1.25, v1beta3 from 1.22 to 1.36, and v1beta4 from \
1.31. `kubeadm config migrate` converts a file by one step.

kubewright does not look inside documents older than kubeadm's v1beta2 or Cluster API's v1beta1, and says so.",
);

pub(super) const DUPLICATE_DOCUMENT: Rule = fatal(
    rule::DUPLICATE_DOCUMENT,
    "A file holds two documents of one kind",
    "\
kubeadm does not merge them; it refuses the file. Merge them by hand.

The second document starts another cluster, which is checked apart from the first. If the two clusters have different \
names, the file is taken for a collection and this is a warning.",
);

pub(super) const INVENTORY: Rule = fatal(
    rule::INVENTORY,
    "An Inventory cannot be followed",
    "\
Two hosts have one name or address, there is no control plane, a source is missing, or a value is not of its kind. \
`plan` and `apply` stop before they contact any host. A source is relative to the folder of the config file.",
);
