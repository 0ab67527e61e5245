use kubewright_catalog::Component;
use kubewright_finding::Finding;

use super::constraints::Wants::{self, Each, EachOf, Form, Number, OneOf};
use super::constraints::{CONSTRAINTS, Constraint};
use crate::certainty::as_tried;
use crate::rules::refusal::{Item, Process, TRIED, advice, forms, mend_case};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "flag-value",
    summary: "A flag's value is not one that the component accepts",
    explanation: "\
The value has the right type, but the component validates it further and exits: it is not one of the flag's choices, \
is out of range, or is not in the flag's format. Choices are case-sensitive, and lists take no spaces.

Use the value or the range that the finding gives. `--fix` mends case, and takes spaces out of lists.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject).filter(|process| !process.set.flags.is_empty()) {
        let applies = |(components, _, releases, ..): &&Constraint| {
            // etcd's were confirmed on 3.5, and 3.4 lets more through.
            let is_old_etcd = process.component == Component::Etcd && process.release.etcd_line() < 5;
            components.contains(&process.component) && process.is_at(releases) && !is_old_etcd
        };
        let (mut found, mut faulted) = (Vec::from_iter(versions(process)), Vec::new());
        for (_, names, _, conditions, wants) in CONSTRAINTS.iter().filter(applies) {
            for name in names.split(' ').filter(|name| process.get(name).is_some()) {
                let faults = if faulted.contains(&name) { Vec::new() } else { faults(process, name, wants) };
                if !faults.is_empty() && process.meets(conditions) {
                    faulted.push(name);
                    found.extend(faults);
                }
            }
        }
        findings.extend(found.into_iter().map(|finding| as_tried(subject, finding.label(process.exits()))));
    }
}

fn faults(process: Process<'_>, name: &str, wants: &Wants) -> Vec<Finding> {
    let refuse = |span, value: &str| {
        let shown = if value.is_empty() { "empty".to_owned() } else { format!("`{value}`") };
        Finding::error(RULE.name, span, format!("{name} cannot be {shown}"))
    };
    let must_be = |finding: Finding, wanted: &str| finding.help(format!("it must be {wanted}"));
    let wrong_choice = |span, word: &str, choices: &[&str]| {
        let fix = mend_case(&span, word, choices.iter().copied());
        refuse(span, word).help(advice(word, choices.iter().copied())).fix(fix)
    };
    let items = || process.items(name).into_iter();
    let flag = process.get(name).filter(|flag| !process.is_unknown(flag.value));
    let is_outside = |value: &str, range: std::ops::RangeInclusive<f64>| {
        forms::seconds(value).or_else(|| value.parse().ok()).is_some_and(|number| !range.contains(&number))
    };
    match (wants, flag) {
        (EachOf(choices), _) => {
            let finding = |item: Item<'_>| match item.text.trim() {
                word if word.is_empty() || choices.contains(&word) => {
                    let help = "take out spaces and spare commas (`--fix` does)";
                    refuse(item.span(), item.text).help(help).fix(item.tidy())
                }
                word => wrong_choice(item.span(), word, choices),
            };
            items().filter(|item| !choices.contains(&item.text)).map(finding).collect()
        }
        (Each(is_valid, wanted), Some(_)) => {
            let wrong = items().find(|item| !is_valid(item.text));
            Vec::from_iter(wrong.map(|item| must_be(refuse(item.flag.value_span.clone(), item.flag.value), wanted)))
        }
        (OneOf(choices), Some(flag)) if !flag.value.is_empty() && !choices.contains(&flag.value) => {
            vec![wrong_choice(flag.value_span.clone(), flag.value, choices)]
        }
        (Number(least, most, wanted), Some(flag)) if is_outside(flag.value, *least..=*most) => {
            vec![must_be(refuse(flag.value_span.clone(), flag.value), wanted)]
        }
        (Form(is_valid, wanted), Some(flag)) if !is_valid(flag.value) => {
            vec![must_be(refuse(flag.value_span.clone(), flag.value), wanted)]
        }
        _ => Vec::new(),
    }
}

/// Flags that take a release close to the component's own, and so go stale with an upgrade.
fn versions(process: Process<'_>) -> impl Iterator<Item = Finding> {
    let own = process.release.minor().0;
    let previous = own.saturating_sub(1);
    let allowed = [
        ("show-hidden-metrics-for-version", previous..=previous),
        ("emulated-version", own.saturating_sub(3).max(31)..=own),
    ];
    allowed.into_iter().filter_map(move |(name, minors)| {
        let flag = process.filled(name).filter(|flag| !process.is_unknown(flag.value))?;
        let version = if name == "emulated-version" { emulated(flag.value) } else { flag.value };
        let minor = version.strip_prefix("1.").and_then(|minor| minor.parse().ok());
        let choices = Vec::from_iter(minors.clone().map(|minor| format!("1.{minor}"))).join(" or ");
        let message = format!("{name} cannot be `{}` for {}", flag.value, process.title());
        let finding =
            Finding::error(RULE.name, flag.value_span.clone(), message).help(format!("use {choices}, or remove it"));
        minor.map_or(process.is_at(&TRIED), |minor| !minors.contains(&minor)).then_some(finding)
    })
}

/// The release in a value such as `kube=v1.33.0`. What follows the numbers is passed over, unless it is a second entry.
fn emulated(value: &str) -> &str {
    let version = value.trim().trim_start_matches("kube=").trim_start_matches('v');
    let numbers = version.split(|c: char| !c.is_ascii_digit() && !".,".contains(c)).next().unwrap_or(version);
    let numbers = numbers.trim_end_matches('.');
    numbers.strip_suffix(".0").unwrap_or(numbers)
}
