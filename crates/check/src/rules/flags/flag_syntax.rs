use kubewright_catalog::Component;
use kubewright_finding::Finding;

use crate::UserFlag;
use crate::rules::refusal::Process;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "flag-syntax",
    summary: "A flag is written in a way that does not survive onto the command line",
    explanation: "\
kubeadm writes each entry as `--NAME=VALUE`. A name with dashes of its own becomes `----name`, and the component \
exits. A name that holds `=` takes part of the value with it. The kubelet's flags pass through a systemd variable, \
which is split at spaces, so a space in a value leaves a stray word for which the kubelet exits.

Write the bare name, and lists without spaces. `--fix` takes off dashes, and spaces after commas.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject) {
        for flag in &process.set.flags {
            findings.extend(dashes(process, flag).or_else(|| equals(flag)).or_else(|| spaces(process, flag)));
        }
    }
}

fn dashes(process: Process<'_>, flag: &UserFlag<'_>) -> Option<Finding> {
    let bare = flag.name.strip_prefix('-')?.trim_start_matches('-');
    let is_free = !bare.is_empty() && process.set.get(bare).is_none();
    let shown = bare.split('=').next().unwrap_or(bare);
    let message = format!("{shown} is written with dashes, and kubeadm puts two more in front");
    let finding = Finding::error(RULE.name, flag.name_span.clone(), message).label(process.exits());
    Some(finding.help(format!("write `{shown}` (`--fix` does)")).fix(flag.rename(bare).filter(|_| is_free)))
}

fn equals(flag: &UserFlag<'_>) -> Option<Finding> {
    let (name, _) = flag.name.split_once('=')?;
    let (span, message) = (flag.name_span.clone(), format!("the name of {name} holds a value"));
    // `name: feature-gates=A` with `value: "true"` happens to come out right.
    let finding = match flag.value {
        "" => Finding::error(RULE.name, span, message).label("kubeadm adds `=` to the end of it"),
        _ => Finding::warning(RULE.name, span, message).label("kubeadm joins the two values with `=`"),
    };
    Some(finding.help("move what follows `=` into the value"))
}

fn spaces(process: Process<'_>, flag: &UserFlag<'_>) -> Option<Finding> {
    // systemd keeps quoted words together.
    if process.component != Component::Kubelet || process.is_unknown(flag.value) || flag.value.contains(['"', '\'']) {
        return None;
    }
    flag.value.split(char::is_whitespace).skip(1).find(|word| !word.is_empty() && !word.starts_with('-'))?;
    let tidy = Vec::from_iter(flag.items()).join(",");
    let message = format!("the value of {} holds a space, where systemd splits it in two", flag.name);
    let finding = Finding::error(RULE.name, flag.value_span.clone(), message).label(process.exits());
    Some(finding.help("take the space out").fix(flag.set_value(&tidy).filter(|_| !tidy.contains(char::is_whitespace))))
}
