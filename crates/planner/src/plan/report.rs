//! A plan as its user reads it. Every value has been masked on its way in, and no file's content is here.

use std::fmt;

use kubewright_model::journal::Step;
use kubewright_model::json::text;
use kubewright_model::settings::{Difference, UNSET};
use serde::Serialize;

use super::Plan;
use crate::edits::counted;
use crate::refusal;

/// One value that changes. `None` is a value that is not set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ValueChange {
    pub setting: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

/// A document's setting that changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SettingChange {
    pub document: &'static str,
    #[serde(flatten)]
    pub change: ValueChange,
    /// The document leaves it out.
    pub returns_to_default: bool,
    /// The stored config does not change with it.
    pub this_node_only: bool,
}

/// What happens to one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FileEffect {
    pub path: String,
    /// Goes on from the path, as in "is rewritten".
    pub effect: String,
    pub changes: Vec<ValueChange>,
}

/// A value that was set by hand, and stays. `None` is a value that is not set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct KeptEdit {
    #[serde(rename = "where")]
    pub place: String,
    pub setting: String,
    pub configured: Option<String>,
    pub kept: Option<String>,
}

impl KeptEdit {
    pub(super) fn new(place: &str, edit: &Difference) -> Self {
        let [configured, kept] = edit.shown();
        Self { place: place.to_owned(), setting: edit.setting.to_string(), configured, kept }
    }
}

/// A plan, to display or to serialise.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    node: &'a str,
    /// Whether anything but kubewright's own record changes.
    changes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<&'a str>,
    settings: &'a [SettingChange],
    files: &'a [FileEffect],
    hand_edits: &'a [KeptEdit],
    restarts: Vec<&'a str>,
    steps: Vec<String>,
    notes: &'a [String],
    warnings: Vec<String>,
    irreversible: &'a [String],
    refusals: Vec<String>,
    /// `steps` and `refusals`, for programs.
    actions: Vec<StepReport<'a>>,
    findings: Vec<FindingReport<'a>>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct StepReport<'a> {
    kind: &'static str,
    files: Vec<&'a str>,
    restarts: Vec<&'a str>,
    /// As `Kind/name`.
    object: Option<String>,
    /// `nothing`, `reverse`, or `unlessDataDependsOnIt`.
    undo: &'static str,
}

#[derive(Debug, Serialize)]
struct FindingReport<'a> {
    rule: &'static str,
    message: &'a str,
}

impl<'a> From<&'a Step> for StepReport<'a> {
    fn from(Step { action, undo }: &'a Step) -> Self {
        let (object, name) = (action.object(), |it| format!("{}/{}", text(it, "/kind"), text(it, "/metadata/name")));
        let workload = object.filter(|change| change.replaces_pods()).map(|it| text(it.object(), "/metadata/name"));
        Self {
            kind: action.kind(),
            files: action.files().map(|file| file.path.as_str()).collect(),
            restarts: action.restarts().into_iter().chain(workload).collect(),
            object: object.map(|change| name(change.object())),
            undo: match undo {
                None => "nothing",
                Some(undo) if undo.unless.is_empty() => "reverse",
                Some(_) => "unlessDataDependsOnIt",
            },
        }
    }
}

impl From<&Difference> for ValueChange {
    fn from(difference: &Difference) -> Self {
        let [from, to] = difference.shown();
        Self { setting: difference.setting.to_string(), from, to }
    }
}

impl FileEffect {
    pub(super) fn new(path: &str, effect: &str, changes: &[Difference]) -> Self {
        Self {
            path: path.to_owned(),
            effect: effect.to_owned(),
            changes: changes.iter().map(ValueChange::from).collect(),
        }
    }
}

impl Plan {
    /// What ends the sentence which says that the node runs its config: every way in which it does not quite.
    pub fn reservations(&self) -> String {
        let edits = (!self.hand_edits.is_empty()).then(|| format!(", with {} kept", counted(self.hand_edits.len())));
        edits.into_iter().chain(self.disagreeing.iter().map(|fault| format!("; but {fault}"))).collect()
    }

    /// The plan as its user reads it.
    pub fn report(&self) -> Report<'_> {
        let actions: Vec<_> = self.change.steps.iter().map(StepReport::from).collect();
        Report {
            node: &self.node,
            changes: self.has_effect() || self.first.is_some(),
            first: self.first.as_deref(),
            settings: &self.settings,
            files: &self.files,
            hand_edits: &self.hand_edits,
            restarts: actions.iter().flat_map(|step| step.restarts.clone()).collect(),
            steps: self.change.actions().map(ToString::to_string).collect(),
            notes: &self.notes,
            warnings: self.warnings.iter().chain(&self.disagreeing).cloned().collect(),
            irreversible: &self.irreversible,
            refusals: self.refusals.iter().map(refusal::line).collect(),
            actions,
            findings: self.refusals.iter().map(|it| FindingReport { rule: it.rule, message: &it.message }).collect(),
        }
    }
}

impl fmt::Display for ValueChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(f, "~ {}: {from} -> {to}", self.setting),
            (Some(from), None) => write!(f, "- {}: {from}", self.setting),
            (None, to) => write!(f, "+ {}: {}", self.setting, to.as_deref().unwrap_or_default()),
        }
    }
}

/// Refusals are left to the command's error.
impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.first.iter().try_for_each(|first| writeln!(f, "{first}"))?;
        let mut heading = None;
        for setting in self.settings {
            if heading.replace((setting.document, setting.this_node_only)) != heading {
                let whose = if setting.this_node_only { format!(", on {} only", self.node) } else { String::new() };
                writeln!(f, "{}{whose}:", setting.document)?;
            }
            writeln!(
                f,
                "  {}{}",
                setting.change,
                if setting.returns_to_default { " (returns to its default)" } else { "" }
            )?;
        }
        let is_safe = self.refusals.is_empty();
        for file in self.files.iter().filter(|_| is_safe) {
            writeln!(f, "{} {}{}", file.path, file.effect, if file.changes.is_empty() { "" } else { ":" })?;
            file.changes.iter().try_for_each(|change| writeln!(f, "  {change}"))?;
        }
        if is_safe && self.changes {
            writeln!(f, "\nSteps on {}:", self.node)?;
            self.steps.iter().zip(1..).try_for_each(|(step, number)| writeln!(f, "  {number}. {step}"))?;
            writeln!(
                f,
                "Restarts: {}",
                if self.restarts.is_empty() { "nothing".to_owned() } else { self.restarts.join(", ") }
            )?;
        } else if is_safe {
            writeln!(f, "No changes: {} already runs this configuration.", self.node)?;
        }
        for edits in self.hand_edits.chunk_by(|one, next| one.place == next.place).filter(|_| is_safe) {
            edits.iter().take(1).try_for_each(|first| writeln!(f, "Hand edits of {} that stay:", first.place))?;
            for KeptEdit { setting, configured, kept, .. } in edits {
                let contrast =
                    configured.as_ref().map(|value| format!(" (the config gives {value})")).unwrap_or_default();
                writeln!(f, "  {setting}: {}{contrast}", kept.as_deref().unwrap_or(UNSET))?;
            }
        }
        for (label, lines) in
            [("note", self.notes), ("warning", &self.warnings), ("cannot be undone", self.irreversible)]
        {
            lines.iter().filter(|_| is_safe).try_for_each(|line| writeln!(f, "{label}: {line}"))?;
        }
        if is_safe && !self.hand_edits.is_empty() {
            writeln!(
                f,
                "{} kept: `drift` lists them, and --drop-hand-edits takes them out.",
                counted(self.hand_edits.len())
            )?;
        }
        Ok(())
    }
}
