//! `check`: what stock kubeadm or Cluster API will ignore, overwrite or fail on.

mod images;
mod inputs;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use kubewright_catalog::{Minor, Version, VersionError};
use kubewright_check::{Command, Options, Surroundings};
use kubewright_finding::{Finding, Severity, Source};
use kubewright_host::disk::{self, Root};
use kubewright_lifecycle::Reporter;
use rayon::prelude::*;

use self::images::{ImageFlags, ImageSource};
use self::inputs::Input;
use crate::cli::{Invocation, Run, one_of};
use crate::output::Terminal;
use crate::output::findings::Format;

#[derive(clap::Args)]
pub struct Check {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// The command that will be given the input [default: those that its documents serve]
    #[arg(long = "for", value_name = "COMMAND", value_parser = one_of(&Command::ALL, Command::name))]
    command: Option<Command>,
    /// Check for this release in place of the input's own, such as v1.34.3 or 1.34
    #[arg(long, value_name = "VERSION", value_parser = version)]
    kubernetes_version: Option<Version>,
    /// A folder that stands for the node's disk; on the node itself, /
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    images: ImageFlags,
    /// The form of the report
    #[arg(long, short, value_name = "FORMAT", default_value = "human")]
    output: Format,
    /// The lightest finding that makes the exit code 1
    #[arg(long, value_name = "SEVERITY", default_value = "error")]
    #[arg(value_parser = one_of(&[Severity::Error, Severity::Warning], Severity::name))]
    fail_on: Severity,
    /// Make the safe repairs in place. Standard input is repaired to standard output
    #[arg(long)]
    fix: bool,
    /// Pass over named files that hold nothing of kubeadm's, as is done inside a folder. For hooks
    #[arg(long)]
    only_relevant: bool,
}

fn version(text: &str) -> Result<Version, VersionError> {
    text.parse().or_else(|error| text.parse().map(|Minor(minor)| Version::new(1, minor, 0)).map_err(|_| error))
}

/// What came of some inputs.
#[derive(Default)]
struct Outcome {
    files: usize,
    repairs: usize,
    findings: Vec<Finding>,
    failures: Vec<anyhow::Error>,
}

impl Run for Check {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        if let Some(root) = &self.root {
            ensure!(root.is_dir(), "--root {} is not a folder", root.display());
        }
        let images = self.images.open(invocation.terminal)?;
        let check = |input: Result<Input>| {
            input.and_then(|input| self.check(&input, images.as_ref())).unwrap_or_else(Outcome::failed)
        };
        let inputs: Vec<_> = self.paths.iter().flat_map(|path| inputs::expand(path, self.only_relevant)).collect();
        // Starting threads would cost one file more than checking it does.
        let outcome = if inputs.len() > 1 {
            inputs.into_par_iter().map(check).reduce(Outcome::default, Outcome::and)
        } else {
            inputs.into_iter().map(check).fold(Outcome::default(), Outcome::and)
        };
        self.report(&outcome, invocation.terminal);
        if !outcome.failures.is_empty() {
            outcome.failures.iter().for_each(|failure| invocation.terminal.error(failure));
            return Ok(ExitCode::from(2));
        }
        Ok(ExitCode::from(u8::from(outcome.findings.iter().any(|finding| finding.severity >= self.fail_on))))
    }
}

impl Check {
    fn check(&self, input: &Input, images: Option<&ImageSource>) -> Result<Outcome> {
        let Some(source) = input.read()? else { return Ok(Outcome::default()) };
        let disk = self.root.as_deref().map(Root::new);
        let mut surroundings = Surroundings::default();
        if let Some(disk) = &disk {
            surroundings.disk = disk;
        }
        if let Some(images) = images {
            surroundings.images = Some(images);
        }
        let options = Options { command: self.command, version: self.kubernetes_version.clone(), surroundings };
        if !self.fix {
            let findings = kubewright_check::check(&source, &options);
            return Ok(Outcome { files: 1, findings, ..Outcome::default() });
        }
        let fixed = kubewright_check::fix(&source, &options);
        let saved = match input.path() {
            None => encode(&fixed.source).and_then(|bytes| Ok(std::io::stdout().write_all(&bytes)?)),
            Some(_) if fixed.repaired.is_empty() => Ok(()),
            Some(path) => replace(path, &fixed.source),
        };
        saved.with_context(|| format!("cannot repair {}", source.name()))?;
        Ok(Outcome { files: 1, repairs: fixed.repaired.len(), findings: fixed.remaining, failures: Vec::new() })
    }

    fn report(&self, outcome: &Outcome, terminal: &Terminal) {
        let mut text = self.output.report(&outcome.findings);
        if self.output == Format::Human && (outcome.files > 0 || outcome.failures.is_empty()) {
            text += &outcome.summary();
        }
        if self.fix && self.paths.iter().any(|path| path == "-") {
            // Standard output carries the repaired text.
            terminal.to_stderr(&text);
        } else if self.output == Format::Human {
            terminal.styled_output(&text);
        } else {
            terminal.output(&text);
        }
    }
}

/// The bytes of a repaired text, in the encoding that it came in.
fn encode(source: &Source) -> Result<Vec<u8>> {
    source.encoding().encode(source.text()).context("it holds bytes that are not text; save it as UTF-8 first")
}

/// Replaces the file in one step. It keeps its owner and mode, and a link to it stays a link.
fn replace(path: &Path, source: &Source) -> Result<()> {
    let permissions = path.metadata()?.permissions();
    ensure!(!permissions.readonly(), "it is read-only");
    Ok(disk::write(path, encode(source)?, permissions.mode() & 0o7777)?)
}

impl Outcome {
    fn failed(error: anyhow::Error) -> Self {
        Self { failures: vec![error], ..Self::default() }
    }

    fn and(mut self, other: Self) -> Self {
        self.files += other.files;
        self.repairs += other.repairs;
        self.findings.extend(other.findings);
        self.failures.extend(other.failures);
        self
    }

    fn summary(&self) -> String {
        let count = |number: usize, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        let of = |severity: Severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        let present = [Severity::Error, Severity::Warning, Severity::Note].into_iter().filter(|level| of(*level) > 0);
        let found = present.map(|level| count(of(level), level.name())).collect::<Vec<_>>().join(", ");
        let mut text = format!(
            "Checked {}: {}.",
            count(self.files, "file"),
            if found.is_empty() { "no findings" } else { &found }
        );
        if self.repairs > 0 {
            text += &format!(" Made {}.", count(self.repairs, "repair"));
        }
        match self.findings.iter().filter(|finding| !finding.fix.is_empty()).count() {
            0 => text + "\n",
            repairable => format!("{text} `--fix` can repair {repairable}.\n"),
        }
    }
}
