use std::collections::BTreeSet;

use kubewright_catalog::boolean;
use kubewright_config::{Duration, Kind};
use kubewright_finding::{Finding, Severity, Span};
use kubewright_yaml::Node;
use serde_json::Value as Json;

use super::names_taint;
use crate::rules::is_same_socket;
use crate::rules::refusal::kubelet_field;

use crate::{Evidence, FlagSet, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "kubelet-flag-beats-config",
    summary: "A kubelet flag beats the KubeletConfiguration field for the same setting",
    explanation: "\
Flags win over the kubelet's config file. A flag in `kubeletExtraArgs` therefore hides the field on this node, while \
nodes without the flag follow the field. A map such as `eviction-hard` is replaced whole, not merged. kubeadm itself \
passes `criSocket` in place of `containerRuntimeEndpoint`.

Keep each setting in one place. For one node's own value, use a `kubeletconfiguration` patch.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for set in subject.kubelets() {
        findings.extend(own_config_file(subject, set));
        let Some(config) = &subject.documents.kubelet else { continue };
        for flag in
            set.flags.iter().filter(|flag| set.in_force(flag.name).iter().any(|kept| std::ptr::eq(*kept, *flag)))
        {
            let field = match flag.name.replace('_', "-").as_str() {
                "feature-gates" => Some("featureGates"),
                "register-with-taints" => Some("registerWithTaints"),
                name => kubelet_field(subject.release, name).map(|(field, _)| field),
            };
            let Some(field) = field else { continue };
            let Some(node) = config.written.at(field).filter(|node| !node.is_null()) else { continue };
            if !config.is_unknown(field) && !agrees(flag, &node.to_json()) {
                findings.push(beaten(flag.name_span.clone(), flag.name, field, node));
            }
        }
        findings.extend(runtime(subject, set));
    }
}

fn beaten(place: Span, winner: &str, field: &str, loser: &Node) -> Finding {
    Finding::warning(
        RULE.name,
        place,
        format!("{winner} beats `{field}` of KubeletConfiguration, which has another value"),
    )
    .label("the field does nothing on this node")
    .help("keep the setting in one of the two places")
    .related(loser.span.clone(), "the value that loses")
}

fn agrees(flag: &UserFlag<'_>, field: &Json) -> bool {
    let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let items = || flag.items().map(|item| item.replace('<', "=")).collect::<BTreeSet<_>>();
    match field {
        // The kubelet merges gates one by one.
        Json::Object(gates) if flag.is("feature-gates") => {
            let mut given = flag.items().filter_map(|item| item.split_once('='));
            given.all(|(name, on)| gates.get(name.trim()).is_none_or(|other| other.as_bool() == boolean(on.trim())))
        }
        Json::Array(taints) if flag.is("register-with-taints") => {
            taints.iter().all(|taint| names_taint(flag, &text(&taint["key"])))
        }
        Json::Bool(on) => flag.as_bool() == Some(*on),
        Json::Array(list) => items() == list.iter().map(text).collect(),
        Json::Object(map) => items() == map.iter().map(|(key, value)| format!("{key}={}", text(value))).collect(),
        _ => match (text(field).parse::<Duration>(), flag.value.parse::<Duration>()) {
            (Ok(one), Ok(other)) => one == other,
            _ => text(field) == flag.value,
        },
    }
}

fn runtime(subject: &Subject<'_>, set: &FlagSet<'_>) -> Option<Finding> {
    const FIELD: &str = "containerRuntimeEndpoint";
    let (socket, field) =
        subject.written(set.kind, "nodeRegistration.criSocket").zip(subject.written(Kind::Kubelet, FIELD))?;
    (!is_same_socket(socket.text, field.text)).then(|| beaten(socket.span(), "`criSocket`", FIELD, field.node))
}

fn own_config_file(subject: &Subject<'_>, set: &FlagSet<'_>) -> Option<Finding> {
    let flag = set.get("config").filter(|flag| flag.value != kubewright_render::paths::KUBELET_CONFIG)?;
    let message = "the kubelet's `config` flag replaces the file that kubeadm writes";
    let finding = Finding::warning(RULE.name, flag.value_span.clone(), message)
        .label("KubeletConfiguration, its patches and kubeadm's defaults do not reach this node")
        .help("delete the flag, and use a `kubeletconfiguration` patch");
    // A file that is supplied on purpose, in place of settings that nobody wrote, loses nothing.
    let is_deliberate = subject.read(flag.value).is_some() && subject.documents.kubelet.is_none();
    let finding = if is_deliberate { Finding { severity: Severity::Note, ..finding } } else { finding };
    (!subject.is_unknown(flag.value)).then_some(finding)
}
