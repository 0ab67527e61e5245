use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use kubewright_finding::{Finding, Severity, Source};
use kubewright_gce_conf::{DropReason, GceConf};
use kubewright_yaml::Node;

use super::providers::{CONFIG, PROVIDER, host_path, live_flag};
use crate::input::text;
use crate::subject::{place_in, plain_content};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "gce-conf",
    summary: "gce.conf cannot be read, or holds a key that the provider drops",
    explanation: "\
The GCE provider drops unknown keys and sections without a word, so `multi-zone = true` does nothing. It exits on a \
fault of syntax, such as an underscore in a name or a boolean that it does not know.

The file is checked when it is itself the input, when `cloud-config` names it under `--root`, and when it stands in a \
ConfigMap or in Cluster API's `files`. Keys belong under `[global]`.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    if let Some(source) =
        subject.context.cloud_config.as_ref().filter(|source| is_for_gce(source.name(), source.text()))
    {
        findings.extend(faults(subject, source));
    }
    let mut seen = BTreeSet::new();
    for (name, content) in embedded(subject) {
        let Some(text) = content.as_str().filter(|text| is_for_gce(name, text)) else { continue };
        seen.insert(name.to_owned());
        let place = |fault: Finding| Finding { span: place_in(&content.span, &fault.span), ..fault };
        findings.extend(faults(subject, &Source::new(name, text)).into_iter().map(place));
    }
    for set in subject.flag_sets() {
        let Some(flag) = live_flag(subject, set, CONFIG) else { continue };
        let path = host_path(subject, flag);
        let is_gce = set.get(PROVIDER).is_some_and(|provider| provider.value == "gce");
        let source = subject.read(&path).filter(|source| is_gce || is_for_gce(&path, source.text()));
        let Some(source) = source.filter(|_| seen.insert(path.clone())) else { continue };
        for fault in faults(subject, &source) {
            let (inside, cause) = (fault.span.clone(), fault.message.clone());
            let message = format!("cloud-config {path}, line {}: {cause}", inside.line());
            findings.push(Finding { span: flag.value_span.clone(), message, ..fault }.related(inside, cause));
        }
    }
}

fn is_for_gce(name: &str, text: &str) -> bool {
    name.ends_with("gce.conf") || GceConf::recognises(text)
}

/// The files that the input holds as strings, with their names.
fn embedded<'a>(subject: &Subject<'a>) -> impl Iterator<Item = (&'a str, &'a Node)> {
    let files = subject.cluster_api().into_iter().flat_map(|object| object.files());
    let entries = subject.foreign("ConfigMap").filter_map(|map| map.get("data")).flat_map(Node::entries);
    let declared = files.filter_map(|file| Some((text(file, "path"), plain_content(file)?)));
    declared.chain(entries.map(|entry| (entry.key.as_str(), &entry.value)))
}

fn faults(subject: &Subject<'_>, source: &Arc<Source>) -> Vec<Finding> {
    let fault = |range: Range<usize>, message: String| Finding::error(RULE.name, source.span(range), message);
    match GceConf::parse(source.text()) {
        Err(error) if source.text().lines().nth(error.line - 1).is_some_and(|line| subject.is_unknown(line)) => {
            Vec::new()
        }
        Err(error) => {
            let help = "write `name = value` lines under `[global]`, with any odd value in double quotes";
            vec![fault(error.range, error.message).label("whatever reads the file exits at start").help(help)]
        }
        Ok(conf) => Vec::from_iter(conf.dropped.iter().map(|dropped| {
            let help = match dropped.reason {
                DropReason::UnknownSection => "move the keys under `[global]`".to_owned(),
                DropReason::UnknownKey { nearest: Some(key) } => format!("write `{key}`"),
                _ => "remove the line".to_owned(),
            };
            let finding = fault(dropped.name.range.clone(), dropped.to_string()).label("it has no effect").help(help);
            match dropped.reason {
                // A newer cloud-controller-manager may know a key that resembles none of these.
                DropReason::UnknownKey { nearest: None } => Finding { severity: Severity::Warning, ..finding },
                _ => finding,
            }
        })),
    }
}
