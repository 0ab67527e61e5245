//! How a command speaks to its user.

use kubewright_finding::Finding;

use crate::{Error, Result};

/// Receives what a command has to say. Only [`Reporter::output`] may ever carry a secret.
pub trait Reporter: Sync {
    /// Something that was done, shown as `[phase] message` on standard output.
    fn step(&self, phase: &str, message: &str);
    /// What the user asked for, written to standard output as it is.
    fn output(&self, text: &str);
    /// The text of a file that is only being shown, on standard output, with what looks like a secret hidden.
    fn preview(&self, _text: &str) {}
    /// Something that the user should know, on standard error.
    fn warn(&self, message: &str);
    /// A problem that a preflight check found, and that stops nothing.
    fn preflight_warning(&self, check: &str, message: &str) {
        self.warn(&format!("{check}: {message}"));
    }
    /// Something that is shown only with `--v`.
    fn detail(&self, message: &str);
    /// Findings that do not stop the command.
    fn findings(&self, findings: &[Finding]);
    /// What is being waited for. It stands until the next call of any method, and may be repeated freely.
    fn progress(&self, status: &str);
    /// What one of several hosts that work at the same time is doing.
    fn host(&self, name: &str, activity: Activity<'_>) {
        match activity {
            Activity::Did(message) => self.step(name, message),
            Activity::Warns(message) => self.warn(&format!("{name}: {message}")),
            Activity::Waits(status) => self.progress(&format!("{name}: {status}")),
            Activity::Idle => {}
        }
    }
    /// Asks a question. Anything but a yes, the end of input included, is a no.
    fn confirm(&self, question: &str) -> bool;
}

/// What another host has to say.
#[derive(Debug, Clone, Copy)]
pub enum Activity<'a> {
    Did(&'a str),
    Warns(&'a str),
    Waits(&'a str),
    Idle,
}

impl dyn Reporter + '_ {
    /// Every change asks here, once it has been shown. `confirmed` is the user's `--yes`.
    pub fn require_consent(&self, question: &str, confirmed: bool) -> Result<()> {
        if confirmed || self.confirm(question) {
            return Ok(());
        }
        Err(Error::with_help("it was not confirmed, so nothing was changed", "answer y, or pass --yes"))
    }
}

/// Says nothing, and answers no.
pub struct Silent;

impl Reporter for Silent {
    fn step(&self, _: &str, _: &str) {}
    fn output(&self, _: &str) {}
    fn warn(&self, _: &str) {}
    fn detail(&self, _: &str) {}
    fn findings(&self, _: &[Finding]) {}
    fn progress(&self, _: &str) {}
    fn confirm(&self, _: &str) -> bool {
        false
    }
}
