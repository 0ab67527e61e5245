//! Silencing comments that do not do what they say. They are met after every other rule has run.

use kubewright_finding::{Finding, Span, nearest};
use kubewright_render::Entry;

use crate::{COMPONENT_FAILED, Evidence, FAMILIES, OnNode, Options, Rule};

pub(crate) const BAD_SUPPRESSION: Rule = Rule {
    name: "bad-suppression",
    summary: "A silencing comment is misspelt, so it silences nothing",
    explanation: "\
The comment is `# kubewright: ignore RULE`, or `ignore-file` for the whole file. Several rules are parted by commas, \
and a reason may follow. `kubewright explain` lists the rules.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: None,
};

pub(crate) const UNUSED_SUPPRESSION: Rule = Rule {
    name: "unused-suppression",
    summary: "A silencing comment has nothing to silence",
    explanation: "\
The fault was mended, or the comment is on another line than the finding. Left there, it will hide the next fault.

Delete it. A comment is not reported where more might be found with more to go on: in a fragment or a template, for a \
rule that needs the node's disk or images, or under `--kubernetes-version` or `--for`.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: None,
};

/// Besides those of referenced configs, the rules that mostly need `--root`.
const NEED_A_DISK: [&str; 6] =
    ["path-missing", "wrong-path-type", "bad-patch", "patch-ignored", "patch-breaks-target", "gce-conf"];
const NEED_IMAGES: [&str; 2] = ["image-missing", "program-missing"];

pub(super) fn unknown_verb(verb: Span) -> Finding {
    Finding::warning(BAD_SUPPRESSION.name, verb.clone(), format!("`{}` is not how a rule is silenced", verb.text()))
        .label("this comment does nothing")
        .help("write `# kubewright: ignore RULE`, or `ignore-file` for the whole file")
}

pub(super) fn no_rule(verb: Span) -> Finding {
    Finding::warning(BAD_SUPPRESSION.name, verb, "this comment names no rule")
        .label("it silences nothing")
        .help("add the rule's name, which stands in brackets in its finding")
}

/// The rule that `word` is a misspelling of.
pub(super) fn meant_rule(word: &str) -> Option<&'static str> {
    nearest(word, crate::rules().map(|rule| rule.name))
}

pub(super) fn unknown_rule(word: Span) -> Finding {
    let help = meant_rule(word.text())
        .map_or("`kubewright explain` lists them".to_owned(), |name| format!("did you mean `{name}`?"));
    Finding::warning(BAD_SUPPRESSION.name, word.clone(), format!("there is no rule `{}`", word.text()))
        .label("it silences nothing")
        .help(help)
}

/// The finding for a rule that a comment names in vain, unless another run could need it.
pub(super) fn unused(word: Span, options: &Options<'_>) -> Option<Finding> {
    let name = word.text();
    let family = FAMILIES.iter().find(|family| family.rules.iter().any(|rule| rule.name == name))?;
    let is_kin_of = |other: &str| family.rules.iter().any(|rule| rule.name == other);
    let lacks_disk = options.surroundings.disk.entry("/") == Entry::Unknown;
    let may_be_needed = options.version.is_some()
        || options.command.is_some()
        || name == UNUSED_SUPPRESSION.name
        || is_kin_of(COMPONENT_FAILED.name)
        || lacks_disk && (NEED_A_DISK.contains(&name) || is_kin_of("audit-policy"))
        || options.surroundings.images.is_none() && NEED_IMAGES.contains(&name);
    let finding =
        Finding::warning(UNUSED_SUPPRESSION.name, word.clone(), format!("there is no `{name}` to silence here"));
    (!may_be_needed).then(|| finding.label("it would hide the next one").help("delete it, or move it to its finding"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_listed_rules_exist() {
        assert!(super::NEED_A_DISK.iter().chain(&super::NEED_IMAGES).all(|name| crate::rule(name).is_some()));
    }
}
