//! All that the executor needs of the outside, so that its tests can kill it at any effect.

use kubewright_model::files::Content;
use kubewright_model::format::FormatError;
use kubewright_model::journal::{KeyChange, ObjectChange, Outcome, PodChange, Step};

/// The node and cluster that steps act on.
pub trait Machine {
    type Error: From<FormatError> + std::fmt::Display;

    /// A file's content, if it exists.
    fn read(&self, path: &str) -> Result<Option<Content>, Self::Error>;
    /// Replaces or removes a file at once, and syncs it.
    fn write(&self, path: &str, content: Option<&Content>, mode: u32) -> Result<(), Self::Error>;
    /// Renames a file, and syncs its folder. It needs no free space.
    fn rename(&self, from: &str, to: &str) -> Result<(), Self::Error>;
    /// Saves a snapshot of etcd.
    fn back_up_etcd(&self, path: &str) -> Result<(), Self::Error>;
    /// Restarts the kubelet and waits for its health.
    fn restart_kubelet(&self) -> Result<(), Self::Error>;
    /// Brings the Pods to their `after` manifests, and waits for their health.
    fn replace_pods(&self, pods: &[PodChange]) -> Result<(), Self::Error>;
    /// Whether the Pod's `after` manifest is in place and comes to run.
    fn runs(&self, pod: &PodChange) -> bool;
    /// Whether a restart would bring the Pod nothing new.
    fn is_current(&self, pod: &PodChange) -> bool;
    /// Whether objects can be changed, now or after a short wait.
    fn api_server_answers(&self) -> bool;
    /// Brings an object to its `after` state.
    fn put_object(&self, object: &ObjectChange) -> Result<(), Self::Error>;
    /// Fails unless the outcome holds, or comes to.
    fn read_back(&self, outcome: &Outcome) -> Result<(), Self::Error>;
    /// Whether there is data that the old keys cannot read, or may be at any moment. When in doubt, there is.
    fn needs_new_keys(&self, keys: &KeyChange) -> bool;
    /// Runs an undo, which the interrupt that called for it must not end.
    fn undoing<T>(&self, work: impl FnOnce() -> T) -> T;
    /// Tells the user what is happening.
    fn tell(&self, event: Event<'_>);
}

/// What the executor is about to do.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// Step `number` of `of`, counted from 1, is in the journal and starts now.
    Step { number: usize, of: usize, step: &'a Step },
    /// A step failed for this reason, and the undo starts.
    Failed(&'a str),
    /// A step of an undo starts.
    Undoing(&'a Step),
    /// The user's version of a file was moved here before the last good one came back.
    SetAside { path: &'a str, to: &'a str },
}
