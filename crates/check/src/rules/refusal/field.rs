//! Validation of a component's config, written field by field.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::RangeBounds;

use kubewright_catalog::{Component, Release};
use kubewright_finding::{Edit, Finding, Severity, Span};
use kubewright_yaml::{Node, Path, Value};

use super::{Process, Releases, advice, forms, mend_case, process};
use crate::Subject;
use crate::certainty::as_tried;

/// Something wrong with one field.
pub(crate) struct Fault {
    pub span: Span,
    /// It starts with the field's path.
    pub problem: String,
    pub help: String,
    pub severity: Severity,
    pub outcome: Outcome,
    pub fix: Option<Edit>,
    /// The catalogue holds it for this very release, so it is certain even where that was not measured.
    pub is_catalogued: bool,
}

/// What the component does about a fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Exits,
    Ignores,
    Obeys,
}

impl Outcome {
    pub(crate) fn label(self, component: Component) -> String {
        match self {
            Self::Exits => format!("{component} exits at start"),
            Self::Ignores => format!("{component} starts, and makes no use of it"),
            Self::Obeys => format!("{component} may start all the same"),
        }
    }
}

/// Gathers the faults of one component's config.
pub(crate) struct Inspection<'a> {
    pub subject: &'a Subject<'a>,
    pub component: Component,
    pub process: Option<Process<'a>>,
    faults: RefCell<Vec<Fault>>,
}

/// A place in a config, written or not. Nothing is ever reported of one that is unknown.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub inspection: &'a Inspection<'a>,
    node: Option<&'a Node>,
    path: Path,
    /// The value if it is a scalar, else its key, else the closest written parent's.
    place: &'a Span,
    is_unknown: bool,
}

impl<'a> Inspection<'a> {
    pub(crate) fn new(subject: &'a Subject<'a>, component: Component, process: Option<Process<'a>>) -> Self {
        Self { subject, component, process, faults: RefCell::default() }
    }

    pub(crate) fn release(&self) -> Release {
        self.subject.release
    }

    /// The top of a document.
    pub(crate) fn root(&'a self, node: &'a Node) -> Field<'a> {
        let first_key = node.entries().first().map(|entry| &entry.key_span);
        let place = node.get("kind").map(|kind| &kind.span).or(first_key).unwrap_or(&node.span);
        Field { inspection: self, node: Some(node), path: Path::default(), place, is_unknown: false }
    }

    pub(crate) fn add(&self, fault: Fault) {
        self.faults.borrow_mut().push(fault);
    }

    pub(crate) fn take_faults(&self) -> Vec<Fault> {
        self.faults.take()
    }

    /// The faults so far as findings, for a config that is a document of the user's own file.
    pub(crate) fn take_findings(&self, rule: &'static str) -> impl Iterator<Item = Finding> {
        self.take_faults().into_iter().map(move |fault| {
            let finding =
                Finding::new(rule, fault.severity, fault.span, format!("{}'s {}", self.component, fault.problem));
            as_tried(self.subject, finding.label(fault.outcome.label(self.component)).help(fault.help).fix(fault.fix))
        })
    }
}

impl Fault {
    /// A fault for which the component exits.
    pub(crate) fn refused(span: &Span, problem: impl Into<String>, help: impl Into<String>) -> Self {
        let (problem, help) = (problem.into(), help.into());
        Self {
            span: span.clone(),
            problem,
            help,
            severity: Severity::Error,
            outcome: Outcome::Exits,
            fix: None,
            is_catalogued: false,
        }
    }
}

impl<'a> Field<'a> {
    /// The field under keys joined by dots.
    pub(crate) fn get(&self, keys: &str) -> Self {
        keys.split('.').fold(self.clone(), |parent, key| {
            let entry = parent.node.and_then(|node| node.entry(key));
            parent.child(parent.path.key(key), entry.map(|entry| &entry.value), entry.map(|entry| &entry.key_span))
        })
    }

    pub(crate) fn items(&self) -> Vec<Self> {
        let child = |(index, item): (usize, &'a Node)| {
            self.child(self.path.index(index), Some(item), item.entries().first().map(|entry| &entry.key_span))
        };
        self.node.map_or(&[][..], Node::items).iter().enumerate().map(child).collect()
    }

    pub(crate) fn entries(&self) -> Vec<(&'a str, Self)> {
        let entries = self.node.map_or(&[][..], Node::entries).iter();
        let known = entries.filter(|entry| !self.inspection.subject.is_unknown(&entry.key));
        known.map(|e| (e.key.as_str(), self.child(self.path.key(&e.key), Some(&e.value), Some(&e.key_span)))).collect()
    }

    fn child(&self, path: Path, node: Option<&'a Node>, key: Option<&'a Span>) -> Self {
        let node = node.filter(|node| !node.is_null());
        let scalar = node.filter(|node| !matches!(node.value, Value::Map(_) | Value::List(_)));
        let is_hidden = |node: &Node| {
            node.value == Value::Unknown || node.as_str().is_some_and(|text| self.inspection.subject.is_unknown(text))
        };
        let place = scalar.map(|node| &node.span).or(key).unwrap_or(self.place);
        Self {
            inspection: self.inspection,
            node,
            path,
            place,
            is_unknown: self.is_unknown || node.is_some_and(is_hidden),
        }
    }

    /// This place, with another value in it.
    pub(crate) fn holding<'b>(&'b self, node: &'b Node) -> Field<'b> {
        let is_unknown = self.is_unknown || node.value == Value::Unknown;
        Field { node: Some(node), is_unknown, ..self.clone() }
    }

    pub(crate) fn node(&self) -> Option<&'a Node> {
        self.node
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.is_unknown
    }

    pub(crate) fn is_at(&self, releases: Releases) -> bool {
        releases.contains(&self.inspection.release().minor().0)
    }

    /// Whether the component has the gate, and it is off by its flags and by this document's `featureGates`.
    pub(crate) fn gate_is_off(&self, name: &str) -> bool {
        let Inspection { subject, component, process, .. } = self.inspection;
        !self.get("featureGates").is_unknown
            && process::gate_is_off(subject.release, *component, name, *process, self.node)
    }

    /// Refuses the field at `path` of this document if it is in use while `gate` is off.
    pub(crate) fn needs_gate(&self, path: &str, gate: &str) {
        let field = self.get(path);
        if field.is_in_use() && self.gate_is_off(gate) {
            field.refuse(format!("needs the feature gate {gate}"), format!("turn {gate} on, or remove it"));
        }
    }

    /// Whether it holds more than Go's zero.
    pub(crate) fn is_in_use(&self) -> bool {
        self.is_filled() && !self.is(false) && self.number() != Some(0.0)
    }

    /// Whether it is written and not null.
    pub(crate) fn is_set(&self) -> bool {
        self.node.is_some()
    }

    /// Whether it holds more than an empty string or list.
    pub(crate) fn is_filled(&self) -> bool {
        self.node.is_some_and(|node| match &node.value {
            Value::String(text) => !text.is_empty(),
            Value::List(items) => !items.is_empty(),
            _ => true,
        })
    }

    /// Its text; empty if it has none, as in Go.
    pub(crate) fn text(&self) -> &'a str {
        self.node.and_then(Node::as_str).unwrap_or_default()
    }

    /// Whether it is known to be this boolean.
    pub(crate) fn is(&self, value: bool) -> bool {
        self.node.is_some_and(|node| node.value == Value::Bool(value))
    }

    /// Its number, or its duration in seconds.
    pub(crate) fn number(&self) -> Option<f64> {
        match &self.node?.value {
            Value::Int(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            Value::String(text) => forms::seconds(text),
            _ => None,
        }
    }

    /// Like [`Self::number`], with the component's default where it is not written.
    pub(crate) fn number_or(&self, default: f64) -> Option<f64> {
        if self.is_set() || self.is_unknown { self.number() } else { Some(default) }
    }

    /// Like [`Self::number_or`], for a field whose zero gets the default too.
    pub(crate) fn nonzero_or(&self, default: f64) -> Option<f64> {
        self.number_or(default).map(|number| if number == 0.0 { default } else { number })
    }

    /// A fault here. `problem` reads on from the field's name.
    fn fault(&self, problem: impl AsRef<str>, help: impl Into<String>) -> Fault {
        let name = if self.path.is_root() { "the document".to_owned() } else { format!("`{}`", self.path) };
        Fault::refused(self.place, format!("{name} {}", problem.as_ref()), help)
    }

    fn report(&self, fault: Fault) {
        if !self.is_unknown {
            self.inspection.add(fault);
        }
    }

    pub(crate) fn refuse(&self, problem: impl AsRef<str>, help: impl Into<String>) {
        self.report(self.fault(problem, help));
    }

    /// Like [`Self::refuse`], for a fault that the catalogue holds.
    pub(crate) fn refuse_by_catalogue(&self, problem: impl AsRef<str>, help: impl Into<String>) {
        self.report(Fault { is_catalogued: true, ..self.fault(problem, help) });
    }

    /// Reports a setting that the component reads and makes no use of.
    pub(crate) fn ignore(&self, problem: impl AsRef<str>, help: impl Into<String>) {
        self.report(Fault { outcome: Outcome::Ignores, ..self.fault(problem, help) });
    }

    /// Reports a setting that the component accepts, and that does harm.
    pub(crate) fn object_to(&self, severity: Severity, problem: impl AsRef<str>, help: impl Into<String>) {
        self.report(Fault { severity, outcome: Outcome::Obeys, ..self.fault(problem, help) });
    }

    pub(crate) fn required(&self) -> &Self {
        if !self.is_filled() {
            self.refuse("is missing or empty", "give it a value");
        }
        self
    }

    /// Refuses it if it is set although `because`, which reads on from "cannot be set".
    pub(crate) fn forbidden(&self, because: &str) {
        if self.is_filled() {
            self.refuse(format!("cannot be set {because}"), "remove one of the two");
        }
    }

    /// Refuses text that `is_valid` does not pass. `wanted` reads on from "must be". Empty text is left alone.
    pub(crate) fn form(&self, is_valid: impl Fn(&str) -> bool, wanted: &str) {
        if !self.text().is_empty() && !is_valid(self.text()) {
            self.refuse(format!("cannot be `{}`", self.text()), format!("it must be {wanted}"));
        }
    }

    /// Refuses text that is none of `choices`. Empty text is left alone.
    pub(crate) fn one_of(&self, choices: &[&str]) {
        let (text, choices) = (self.text(), choices.iter().copied());
        if !text.is_empty() && !choices.clone().any(|choice| choice == text) {
            let fault = self.fault(format!("cannot be `{text}`"), advice(text, choices.clone()));
            self.report(Fault { fix: mend_case(self.place, text, choices), ..fault });
        }
    }

    /// Refuses a number, or a duration in seconds, outside `range`. `wanted` reads on from "must be".
    pub(crate) fn within(&self, range: impl RangeBounds<f64>, wanted: &str) {
        if self.number().is_some_and(|number| !range.contains(&number)) {
            self.refuse("is out of range", format!("it must be {wanted}"));
        }
    }

    /// Refuses each of `fields` whose text an earlier one has.
    pub(crate) fn distinct(fields: impl IntoIterator<Item = Self>) {
        let mut seen = HashSet::new();
        for field in fields.into_iter().filter(|field| !field.text().is_empty() && !seen.insert(field.text())) {
            field.refuse(format!("repeats `{}`", field.text()), "each may be given once");
        }
    }
}
