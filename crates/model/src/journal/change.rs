//! A change as data.

use super::{Action, Condition, FileChange, Hold, KeyChange, ObjectChange, PodChange, Step};

/// Everything that one command does to a node and its cluster.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Change {
    /// What the user asked for, such as `upgrade to v1.34.3`.
    pub title: String,
    pub steps: Vec<Step>,
    /// It only records the node as it is, so `rollback` goes on meaning the change before it.
    pub only_records: bool,
    /// What it shares with the same command's changes of other nodes, so that they can be rolled back together.
    pub rollout: Option<String>,
}

impl Change {
    /// The `actions` in this order, each undone by its reverse unless one of the `holds` applies.
    pub fn new(title: impl Into<String>, actions: impl IntoIterator<Item = Action>, holds: &[Hold]) -> Self {
        let steps = actions.into_iter().map(|action| Step::new(action, holds)).collect();
        Self { title: title.into(), steps, ..Self::default() }
    }

    /// The same, with only its first `count` steps.
    #[must_use]
    pub fn begun(&self, count: usize) -> Self {
        let steps = self.steps.iter().take(count).cloned().collect();
        Self { steps, title: self.title.clone(), rollout: self.rollout.clone(), ..*self }
    }

    pub fn actions(&self) -> impl DoubleEndedIterator<Item = &Action> + Clone {
        self.steps.iter().map(|step| &step.action)
    }

    /// Every Pod that restarts.
    pub fn pods(&self) -> impl Iterator<Item = &PodChange> {
        self.actions().flat_map(Action::pods)
    }

    /// Every file that is written, manifests included.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = &FileChange> {
        self.actions().flat_map(Action::files)
    }

    pub fn objects(&self) -> impl Iterator<Item = &ObjectChange> + Clone {
        self.actions().filter_map(Action::object)
    }

    /// All that may keep a part of it from being undone.
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.steps.iter().flat_map(Step::holds).map(|hold| &hold.condition)
    }

    /// How the API server's encryption keys change.
    pub fn keys(&self) -> Option<&KeyChange> {
        self.conditions().find_map(|it| if let Condition::DataNeedsKeys(keys) = it { Some(keys) } else { None })
    }

    /// The steps that have an undo, in the order of that.
    pub fn undo_order(&self) -> Vec<&Step> {
        let place = |(index, step): (isize, &Step)| {
            let stage = step.undo.as_ref()?.stage;
            Some((stage, if stage.is_last_first() { -index } else { index }))
        };
        let mut steps: Vec<_> = (0..).zip(&self.steps).filter_map(|pair| Some((place(pair)?, pair.1))).collect();
        steps.sort_by_key(|(place, _)| *place);
        steps.into_iter().map(|(_, step)| step).collect()
    }

    /// The change that takes all of this one back, to be shown or tried beforehand.
    #[must_use]
    pub fn reversed(&self) -> Self {
        Self::new(&self.title, self.undo_order().into_iter().filter_map(|step| step.undo_action(&[])), &[])
    }
}
