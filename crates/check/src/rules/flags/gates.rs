//! Every place where a feature gate is set.

use kubewright_catalog::{Absence, Component, Release, Stage};
use kubewright_config::Kind;
use kubewright_finding::{Edit, Finding, Span, nearest};
use kubewright_yaml::{Node, edit};

use crate::Subject;
use crate::rules::refusal::{Item, Process, mend_case, weigh};

/// One gate, set for one component.
pub(super) struct GateSetting<'a> {
    pub component: Component,
    pub release: Release,
    pub name: &'a str,
    /// `None` if it is not a known boolean.
    pub value: Option<bool>,
    pub span: Span,
    home: Home<'a>,
}

enum Home<'a> {
    Flag(Item<'a>),
    Map(&'a Node),
}

/// The gates of every component but kubeadm, whose own validation judges its gates.
pub(super) fn of_components<'a>(subject: &'a Subject<'a>) -> Vec<GateSetting<'a>> {
    let mut all = in_document(subject, Kind::Kubelet, Component::Kubelet);
    all.extend(in_document(subject, Kind::KubeProxy, Component::KubeProxy));
    for process in Process::all(subject) {
        all.extend(process.items("feature-gates").into_iter().filter_map(|item| {
            let (name, value) = item.as_gate().filter(|(_, value)| value.is_some())?;
            let (component, release) = (process.component, process.release);
            let name = if takes_prefix(process) { name } else { item.text.split('=').next()?.trim() };
            Some(GateSetting { component, release, name, value, span: item.flag.span_of(name), home: Home::Flag(item) })
        }));
    }
    all
}

/// Whether gates may be written `kube:Name`. That came with emulated versions.
pub(super) fn takes_prefix(process: Process<'_>) -> bool {
    process.release.flag(process.component, "emulated-version").is_some()
}

/// The gates in a document's `featureGates`.
fn in_document<'a>(subject: &'a Subject<'a>, kind: Kind, component: Component) -> Vec<GateSetting<'a>> {
    let Some(map) = subject.documents.written(kind).and_then(|root| root.get("featureGates")) else {
        return Vec::new();
    };
    let setting = |entry: &'a kubewright_yaml::Entry| GateSetting {
        component,
        release: subject.release,
        name: &entry.key,
        value: entry.value.to_json().as_bool(),
        span: entry.key_span.clone(),
        home: Home::Map(map),
    };
    map.entries().iter().map(setting).collect()
}

impl GateSetting<'_> {
    /// The finding for a gate that the component lacks.
    pub(super) fn if_unknown(&self, rule: &'static str) -> Option<Finding> {
        let Self { component, release, name, .. } = *self;
        if release.gate(component, name).is_some() {
            return None;
        }
        let absence = Absence::of(release, component, |other| other.gate(component, name).map(|gate| gate.guessed));
        let message = format!("{component} has no feature gate {name}{}", absence.clause());
        let finding = Finding::error(rule, self.span.clone(), message).label(format!("{component} exits at start"));
        let finding = match &absence {
            Absence::Removed { last, .. } => self.removed(finding, *last),
            Absence::Added { .. } => finding.help("remove it until the cluster is upgraded"),
            Absence::Unknown { .. } => self.misplaced_or_misspelt(finding),
        };
        Some(weigh(&absence, release, finding))
    }

    fn removed(&self, finding: Finding, last: Release) -> Finding {
        match last.gate(self.component, self.name).filter(|gate| gate.locked || gate.stage == Stage::Stable) {
            Some(gate) if Some(gate.default) == self.value => {
                finding.help("remove it: that is the only behaviour now (`--fix` does)").fix(self.remove())
            }
            Some(gate) => {
                finding.help(format!("remove it; it is always {} now", if gate.default { "on" } else { "off" }))
            }
            None => finding.help("remove it"),
        }
    }

    fn misplaced_or_misspelt(&self, finding: Finding) -> Finding {
        let is_of = |component| self.release.gate(component, self.name).is_some();
        let names = || self.release.gates(self.component).map(|gate| gate.name);
        if is_of(Component::Kubeadm) {
            finding.help("it is one of kubeadm's own: move it to ClusterConfiguration's featureGates")
        } else if let Some(owner) = Component::ALL.into_iter().find(|owner| is_of(*owner)) {
            finding.help(format!("it is a gate of {owner}: set it there"))
        } else if let Some(name) = nearest(self.name, names()) {
            finding.help(format!("did you mean `{name}`?")).fix(mend_case(&self.span, self.name, [name]))
        } else {
            finding.help("remove it")
        }
    }

    fn remove(&self) -> Option<Edit> {
        match self.home {
            Home::Flag(item) => item.remove(),
            Home::Map(map) => edit::remove_entry(map, self.name),
        }
    }
}
