//! Checks under the names by which kubeadm's callers ignore them.

use kubewright_model::{Error, Reporter, Result};

/// Gathers every problem, so that all are reported at once. End it with [`Checklist::finish`].
pub struct Checklist<'a> {
    ignored: &'a [String],
    pub reporter: &'a dyn Reporter,
    errors: Vec<(String, String)>,
}

impl<'a> Checklist<'a> {
    /// `ignored` holds `--ignore-preflight-errors` and the config's own list.
    pub fn new(ignored: &'a [String], reporter: &'a dyn Reporter) -> Self {
        Self { ignored, reporter, errors: Vec::new() }
    }

    /// A problem that stops the command, unless `check` is ignored.
    pub fn error(&mut self, check: &str, message: impl Into<String>) {
        if is_ignored(self.ignored, check) {
            self.warn(check, &message.into());
        } else {
            self.errors.push((check.to_owned(), message.into()));
        }
    }

    /// A problem that stops nothing.
    pub fn warn(&self, check: &str, message: &str) {
        self.reporter.preflight_warning(check, message);
    }

    /// Fails with every error that was found since the last call.
    pub fn finish(&mut self) -> Result<()> {
        let errors = std::mem::take(&mut self.errors);
        if errors.is_empty() {
            return Ok(());
        }
        let lines: String = errors.iter().map(|(check, message)| format!("\n\t[ERROR {check}]: {message}")).collect();
        let is_used = errors.iter().any(|(check, _)| check.starts_with("FileAvailable"));
        let help = if is_used {
            "this node is already part of a cluster: `kubewright apply` changes it, and `kubewright reset` wipes it"
        } else {
            "mend these, or make a check a warning with `--ignore-preflight-errors=NAME`"
        };
        Err(Error::with_help(format!("[preflight] Some fatal errors occurred:{lines}"), help))
    }
}

/// Whether the names of `--ignore-preflight-errors` cover `check`.
pub fn is_ignored(ignored: &[String], check: &str) -> bool {
    ignored.iter().any(|name| [check, "all"].iter().any(|own| name.trim().eq_ignore_ascii_case(own)))
}
