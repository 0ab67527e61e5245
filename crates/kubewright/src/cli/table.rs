//! What a command is to the command line.

use std::ffi::OsStr;
use std::process::ExitCode;

use anyhow::Result;
use clap::Command;

use super::Invocation;

/// A command's arguments, and what it does with them.
///
/// Flags read as they do in Go with no further attribute: a `bool` or `Option<bool>` takes `--flag=false`, and the
/// last of a repeated flag wins. A comma list needs `value_delimiter = ','`.
pub trait Run: clap::Args {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode>;
}

/// One command.
pub struct Row {
    pub name: &'static str,
    pub about: &'static str,
    pub(super) alias: Option<&'static str>,
    pub(super) is_hidden: bool,
    pub(super) arguments: fn(Command) -> Command,
    pub(super) run: fn(&Invocation<'_>) -> Result<ExitCode>,
    pub(super) failure_code: u8,
}

impl Row {
    /// A command that exits 1 on any failure, as kubeadm does.
    pub const fn new<T: Run>(name: &'static str, about: &'static str) -> Self {
        let run = |invocation: &Invocation<'_>| T::from_arg_matches(invocation.matches)?.run(invocation);
        Self { name, about, alias: None, is_hidden: false, arguments: T::augment_args, run, failure_code: 1 }
    }

    /// Adds another name that kubeadm takes for it.
    pub const fn also(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    /// Leaves it out of the help: only kubewright itself runs it.
    pub const fn hidden(self) -> Self {
        Self { is_hidden: true, ..self }
    }

    pub(super) fn is_called(&self, word: &OsStr) -> bool {
        word == self.name || self.alias.is_some_and(|alias| word == alias)
    }

    /// A command whose exit code 1 is an answer, so that it exits 2 when it could not run.
    pub const fn verdict<T: Run>(name: &'static str, about: &'static str) -> Self {
        Self { failure_code: 2, ..Self::new::<T>(name, about) }
    }
}
