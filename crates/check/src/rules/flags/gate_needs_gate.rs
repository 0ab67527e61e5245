use std::collections::BTreeMap;

use kubewright_catalog::{Component, Gate, Stage};
use kubewright_finding::{Finding, Span};

use super::gates::{self, GateSetting};
use crate::certainty::soften;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "gate-needs-gate",
    summary: "A feature gate is on, and one that it depends on is off",
    explanation: "\
From 1.35 a component exits if a gate is on while a gate that it depends on is off, whether by default or as written. \
So `GracefulNodeShutdown=false` alone no longer starts, and nor does `AllAlpha=true` without the beta gates that are off \
by default. This was read from Kubernetes' source, not run.

Switch the two on or off together.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let all = gates::of_components(subject);
    for component in Component::ALL {
        let own: Vec<_> = all.iter().filter(|setting| setting.component == component).collect();
        let is_hidden = subject.flags_named(component, "feature-gates").any(|flag| subject.is_unknown(flag.value))
            || own.iter().any(|setting| setting.value.is_none() || subject.is_unknown(setting.name))
            || subject.flag(component, "emulated-version").is_some();
        if !is_hidden {
            findings.extend(unmet(subject, &own));
        }
    }
}

/// The setting that decides a gate: its own, or that of its stage. The last of each counts.
fn decider<'s, 'a>(settings: &[&'s GateSetting<'a>], gate: Gate) -> Option<&'s GateSetting<'a>> {
    let of_stage = match gate.stage {
        Stage::Alpha => "AllAlpha",
        Stage::Beta => "AllBeta",
        Stage::Stable | Stage::Deprecated => gate.name,
    };
    let last = |name| settings.iter().copied().rfind(|setting| setting.name == name);
    last(gate.name).or_else(|| last(of_stage)).filter(|_| !gate.locked)
}

/// One finding for each setting of a component that leaves a need unmet.
fn unmet(subject: &Subject<'_>, settings: &[&GateSetting<'_>]) -> Vec<Finding> {
    let Some(&GateSetting { component, release, .. }) = settings.first().copied() else { return Vec::new() };
    let is_on = |gate: Gate| decider(settings, gate).and_then(|setting| setting.value).unwrap_or(gate.default);
    let mut causes = BTreeMap::<_, (_, Vec<_>, Vec<_>)>::new();
    for (gate, needed) in release.gate_dependencies(component).filter(|(gate, needed)| is_on(*gate) && !is_on(*needed))
    {
        // The way out keeps what the user asked for.
        let (cause, mend) = match decider(settings, needed) {
            Some(off) if decider(settings, gate).is_none() => (off, format!("{}=false", gate.name)),
            _ => match decider(settings, gate) {
                Some(on) => (on, format!("{}=true", needed.name)),
                None => continue,
            },
        };
        let (_, needs, mends) = causes.entry(cause.name).or_insert((&cause.span, Vec::new(), Vec::new()));
        needs.push(format!("{} needs {}", gate.name, needed.name));
        mends.extend(Some(mend).filter(|mend| !mends.contains(mend)));
    }
    let finding = |(place, needs, mends): (&Span, Vec<String>, Vec<String>)| {
        let message =
            format!("{component} {} has a gate on whose dependency is off: {}", release.minor(), needs.join(", "));
        let mut finding = Finding::error(RULE.name, place.clone(), message)
            .label(format!("{component} exits at start"))
            .help(format!("also set {}", mends.join(",")));
        if component == Component::Kubelet && !subject.knows_kubelet_config() {
            soften(&mut finding, "unless the cluster's KubeletConfiguration changes that");
        }
        finding
    };
    causes.into_values().map(finding).collect()
}
