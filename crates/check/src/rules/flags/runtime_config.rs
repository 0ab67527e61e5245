use kubewright_catalog::{Absence, Component, NameList};
use kubewright_finding::{Finding, nearest};

use crate::certainty::as_tried;
use crate::rules::refusal::{Item, Process, forms, since, weigh};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "runtime-config",
    summary: "runtime-config names an API that the API server does not have",
    explanation: "\
`runtime-config` takes `GROUP/VERSION=true` or `=false` for the API server's built-in groups, and it exits on any \
other, even one that is being switched off. Custom resources and the groups of config files, such as `audit.k8s.io`, \
are not among them. Alpha and beta versions are deleted as their features mature.

Remove the entry, or name a version that the release has. `--fix` deletes a removed version that was being switched \
off.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

const SHORTHANDS: [&str; 6] = ["api/all", "api/ga", "api/beta", "api/alpha", "api/legacy", "api/v1"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(process) = Process::of(subject, Component::ApiServer) else { return };
    let items = process.items("runtime-config");
    let found = items.iter().filter_map(|item| judge(process, *item)).chain(nothing_served(process, &items));
    findings.extend(found.map(|finding| finding.label(process.exits())));
}

fn judge(process: Process<'_>, item: Item<'_>) -> Option<Finding> {
    let (key, value) = item.as_pair();
    let malformed = |help: &str| {
        let message = format!("runtime-config cannot hold `{}`", item.text.trim());
        Some(as_tried(process.subject, Finding::error(RULE.name, item.span(), message).help(help)))
    };
    if key.is_empty() || SHORTHANDS.contains(&key) || ["v1", "/v1"].contains(&key) {
        return None;
    }
    let mut parts = key.splitn(3, '/');
    let (Some(group), Some(version), resource) = (parts.next(), parts.next(), parts.next()) else {
        return malformed("write GROUP/VERSION=true");
    };
    let name = if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") };
    if process.release.name(NameList::ApiVersions, &name).is_none() {
        return Some(unknown(process, item, &name, forms::boolean(value)));
    }
    if !value.is_empty() && forms::boolean(value).is_none() {
        return malformed("the value must be true or false");
    }
    resource.filter(|resource| resource.contains(char::is_uppercase) && process.is_at(&since(24)))?;
    malformed("a resource's name is its lower-case plural")
}

fn unknown(process: Process<'_>, item: Item<'_>, name: &str, value: Option<bool>) -> Finding {
    let release = process.release;
    let find = |other: kubewright_catalog::Release| other.name(NameList::ApiVersions, name).map(|found| found.guessed);
    let absence = Absence::of(release, process.component, find);
    let names = || release.names(NameList::ApiVersions).map(|known| known.name);
    let group = name.split('/').next().unwrap_or(name);
    let versions = Vec::from_iter(names().filter_map(|known| known.strip_prefix(group)?.strip_prefix('/')));
    let help = match nearest(name, names()) {
        _ if !versions.is_empty() => format!("remove it; {group} has {}", versions.join(", ")),
        Some(near) => format!("did you mean `{near}`?"),
        None => "remove it: only built-in API groups are switched here".to_owned(),
    };
    let is_needless = value == Some(false) && matches!(absence, Absence::Removed { .. });
    let message = format!("{} has no API {name}{}", process.title(), absence.clause());
    let finding = Finding::error(RULE.name, item.flag.span_of(name), message).help(help);
    weigh(&absence, release, finding.fix(item.remove().filter(|_| is_needless)))
}

/// Priority and fairness cannot run without its own API, which was beta until 1.29.
fn nothing_served(process: Process<'_>, items: &[Item<'_>]) -> Option<Finding> {
    let stage = if process.is_at(&since(29)) { "api/ga" } else { "api/beta" };
    let is_off = |item: &Item<'_>| forms::boolean(item.as_pair().1) == Some(false);
    let switches_off = |item: &&Item<'_>| is_off(item) && ["api/all", stage].contains(&item.as_pair().0);
    let off = items.iter().find(switches_off).filter(|item| !process.is_unknown(item.flag.value))?;
    let restores = |item: &Item<'_>| !is_off(item) && (item.text.contains("flowcontrol.") || item.text.contains(stage));
    let is_fair = process.is_at(&since(20))
        && process.leaves_on("enable-priority-and-fairness")
        && !process.gate_is_off("APIPriorityAndFairness");
    let lacks_aggregator = process.is_at(&(0..=17)) && !items.iter().any(|item| item.text.contains("apiregistration."));
    let is_too_bare = off.text.contains("api/all") && (items.len() == 1 || lacks_aggregator);
    (is_too_bare || (is_fair && !items.iter().any(restores))).then(|| {
        let message = format!("{} switches off APIs that the server needs", off.text.trim());
        as_tried(
            process.subject,
            Finding::error(RULE.name, off.span(), message).help("switch off single versions instead"),
        )
    })
}
