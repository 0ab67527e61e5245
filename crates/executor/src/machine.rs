//! All that the executor needs of the outside, so that its tests can kill it at any effect.

use kubewright_model::files::Content;
use kubewright_model::format::FormatError;
use kubewright_model::journal::{Action, Condition};

/// The node and cluster that steps act on.
pub trait Machine {
    type Error: From<FormatError> + std::fmt::Display;

    /// A file's content, if it exists.
    fn read(&self, path: &str) -> Result<Option<Content>, Self::Error>;
    /// Replaces or removes a file at once, and syncs it.
    fn write(&self, path: &str, content: Option<&Content>, mode: u32) -> Result<(), Self::Error>;
    /// Renames a file, and syncs its folder. It needs no free space.
    fn rename(&self, from: &str, to: &str) -> Result<(), Self::Error>;
    /// The paths of what a folder holds.
    fn list(&self, folder: &str) -> Result<Vec<String>, Self::Error>;
    /// Does an action whose plain files have been written, and waits until it is in effect.
    fn perform(&self, action: &Action) -> Result<(), Self::Error>;
    /// Whether an action would bring nothing new, so that an undo can spare what runs.
    fn is_done(&self, action: &Action) -> bool;
    /// Whether objects can be changed, now or after a short wait.
    fn reaches_cluster(&self) -> bool;
    /// Whether the condition of a hold on this action is met. When in doubt about data, it is.
    fn is_met(&self, condition: &Condition, action: &Action) -> bool;
    /// Runs an undo, which the interrupt that called for it must not end.
    fn undoing<T>(&self, work: impl FnOnce() -> T) -> T;
    /// Tells the user what is happening.
    fn tell(&self, event: Event<'_>);
}

/// What the executor is about to do.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// Step `number` of `of`, counted from 1, is in the journal and starts now.
    Step { number: usize, of: usize, action: &'a Action },
    /// A step failed for this reason, and the undo starts.
    Failed(&'a str),
    /// A step of an undo starts.
    Undoing(&'a Action),
    /// The user's version of a file was moved here before the last good one came back.
    SetAside { path: &'a str, to: &'a str },
}
