use kubewright_catalog::{Catalog, Component, Stage};
use kubewright_config::Kind;
use kubewright_finding::Finding;
use kubewright_yaml::{Entry, Node};

use super::gates::{self, GateSetting};
use crate::certainty::soften;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "locked-gate",
    summary: "A feature gate is set against the value that the release has locked",
    explanation: "\
Once a feature is stable its gate is locked, and the component exits if it is given the other value. The gate is \
deleted a few releases later. kubeadm does not refuse the other value of one of its own gates, so that is a warning.

Remove the gate, once nothing depends on the old behaviour. There is no safe repair, since the behaviour changes.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    findings.extend(gates::of_components(subject).iter().filter_map(|setting| locked(subject, setting)));
    let own = subject.node(Kind::Cluster, "featureGates").map(Node::entries).unwrap_or_default();
    findings.extend(own.iter().filter_map(|entry| of_kubeadm(subject, entry)));
}

/// kubeadm validates only the names of its own gates.
fn of_kubeadm(subject: &Subject<'_>, entry: &Entry) -> Option<Finding> {
    let gate = subject.release.gate(Component::Kubeadm, &entry.key)?;
    let is_defied = (gate.locked || gate.stage == Stage::Stable) && entry.value.to_json() == !gate.default;
    let message = format!(
        "{} is {}, but kubeadm {} locks it to {}",
        gate.name,
        !gate.default,
        subject.release.minor(),
        gate.default
    );
    let finding = Finding::warning(RULE.name, entry.key_span.clone(), message)
        .label("it is unsupported, and the next release refuses the gate")
        .help("remove it, once nothing depends on the old behaviour");
    is_defied.then_some(finding)
}

fn locked(subject: &Subject<'_>, setting: &GateSetting<'_>) -> Option<Finding> {
    let GateSetting { component, name, .. } = *setting;
    // A component that emulates an earlier release has that release's locks.
    let release = match subject.flag(component, "emulated-version") {
        Some(flag) => Catalog::current().release(flag.value.trim_start_matches("kube=").parse().ok()?),
        None => setting.release,
    };
    let value = setting.value?;
    let gate = release.gate(component, name).filter(|gate| gate.locked && gate.default != value)?;
    let message = format!("{name} cannot be {value}: {component} {} locks it to {}", release.minor(), gate.default);
    let mut finding = Finding::error(RULE.name, setting.span.clone(), message)
        .label(format!("{component} exits at start"))
        .help("remove it: the behaviour can no longer be switched");
    if gate.guessed && release.minor() == release.answered_from() {
        soften(&mut finding, "as its neighbour does; that release was not measured");
    }
    Some(finding)
}
