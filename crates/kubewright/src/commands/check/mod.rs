//! `check`: what stock kubeadm or Cluster API will ignore, overwrite or fail on.

mod checkout;
mod editor;
mod images;
mod inputs;
mod save;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use kubewright_agent::disk::Root;
use kubewright_catalog::Version;
use kubewright_check::{Command, Input, Options, Report, Surroundings, Tree};
use kubewright_finding::{Finding, Severity};
use kubewright_model::Reporter;
use rayon::prelude::*;

use self::checkout::{Checkout, ProjectFlags};
pub use self::editor::InEditor;
use self::images::ImageFlags;
use self::inputs::Found;
use crate::cli::{Invocation, Run, one_of};
use crate::output::Terminal;
use crate::output::findings::{Format, Summary};

const STDIN: &str = "-";

#[derive(clap::Args)]
pub struct Check {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// The path that standard input stands for: in the report, and to find its project and kustomization
    #[arg(long, value_name = "PATH")]
    stdin_filename: Option<String>,
    /// The command that will be given the input [default: those that its documents serve]
    #[arg(long = "for", value_name = "COMMAND", value_parser = one_of(&Command::ALL, Command::name))]
    command: Option<Command>,
    /// Check for this release in place of the input's own, such as v1.34.3 or 1.34
    #[arg(long, value_name = "VERSION", value_parser = kubewright_check::release)]
    kubernetes_version: Option<Version>,
    /// A folder that stands for the node's disk; on the node itself, /
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    images: ImageFlags,
    /// The form of the report
    #[arg(long, short, value_name = "FORMAT", default_value = "human")]
    output: Format,
    /// The lightest finding that makes the exit code 1 [default: error]
    #[arg(long, value_name = "SEVERITY")]
    #[arg(value_parser = one_of(&[Severity::Error, Severity::Warning], Severity::name))]
    fail_on: Option<Severity>,
    /// Make the safe repairs in place. Standard input is repaired to standard output
    #[arg(long)]
    fix: bool,
    /// Pass over named inputs that hold nothing to check or are excluded, as is done inside a folder. For hooks
    #[arg(long)]
    only_relevant: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

/// The inputs that could be read, each with where it was found, and what came of the others.
#[derive(Default)]
struct Gathered {
    found: Vec<Found>,
    inputs: Vec<Input>,
    summary: Summary,
    failures: Vec<anyhow::Error>,
}

impl Run for Check {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        if let Some(root) = &self.root {
            ensure!(root.is_dir(), "--root {} is not a folder", root.display());
        }
        ensure!(self.stdin_filename.is_none() || self.reads_stdin(), "--stdin-filename needs `-` among the paths");
        let (images, disk) = (self.images.open(invocation.terminal)?, self.root.as_deref().map(Root::new));
        let options = || {
            let mut surroundings = Surroundings::default();
            if let Some(disk) = &disk {
                surroundings.disk = disk;
            }
            if let Some(images) = &images {
                surroundings.images = Some(images);
            }
            Options { command: self.command, version: self.kubernetes_version.clone(), surroundings }
        };
        let checkout = Checkout::new(&self.project)?;
        let mut gathered = self.gather(&checkout);
        checkout.ensure_sound()?;
        let check = |inputs: &[Input]| kubewright_check::check_files(inputs, &checkout, options);
        let Report { findings, examined, passed_over } =
            if self.fix { gathered.repair(check) } else { check(&gathered.inputs) };
        checkout.ensure_sound()?;
        if !self.only_relevant {
            self.refuse_idle_paths(&mut gathered, &examined);
        }
        let Gathered { mut summary, failures, .. } = gathered;
        summary.files = examined.iter().filter(|is_examined| **is_examined).count();
        summary.other_files += examined.len() - summary.files;
        summary.passed_over = passed_over;

        self.report(&findings, &summary, failures.is_empty(), invocation.terminal);
        if !failures.is_empty() {
            failures.iter().for_each(|failure| invocation.terminal.error(failure));
            return Ok(ExitCode::from(2));
        }
        let fail_on = |finding: &Finding| self.fail_on.or_else(|| checkout.fail_on(finding.span.file()));
        let fails = |finding: &Finding| finding.severity >= fail_on(finding).unwrap_or(Severity::Error);
        Ok(ExitCode::from(u8::from(findings.iter().any(fails))))
    }
}

impl Check {
    fn reads_stdin(&self) -> bool {
        self.paths.iter().any(|path| path == STDIN)
    }

    fn name_of(&self, path: &std::path::Path) -> String {
        match &self.stdin_filename {
            _ if path != STDIN => path.to_string_lossy().into_owned(),
            Some(name) => name.clone(),
            None => "<stdin>".to_owned(),
        }
    }

    fn gather(&self, checkout: &Checkout) -> Gathered {
        let (mut gathered, mut all) = (Gathered::default(), Vec::new());
        for (argument, path) in self.paths.iter().enumerate() {
            let (name, file) = (self.name_of(path), Some(path.clone()).filter(|path| path != STDIN));
            if file.as_ref().is_some_and(|path| path.is_dir()) {
                let (files, excluded) = inputs::walk(path, argument, checkout);
                all.extend(
                    files.into_iter().filter_map(|file| file.map_err(|error| gathered.failures.push(error)).ok()),
                );
                gathered.summary.excluded += excluded;
            } else if self.only_relevant && checkout.excludes(&name) && (file.is_some() || !self.fix) {
                gathered.summary.excluded += 1;
            } else {
                all.push(Found { argument, name, path: file, is_named: !self.only_relevant, is_in_folder: false });
            }
        }
        let all = once_each(all, checkout);
        // Starting threads would cost one file more than checking it does.
        let read: Vec<_> = match all.as_slice() {
            [] | [_] => all.iter().map(|found| found.read(checkout)).collect(),
            _ => all.par_iter().map(|found| found.read(checkout)).collect(),
        };
        for (found, input) in all.into_iter().zip(read) {
            match input {
                Ok(Some(input)) => {
                    gathered.found.push(found);
                    gathered.inputs.push(input);
                }
                Ok(None) => gathered.summary.other_files += 1,
                Err(error) => gathered.failures.push(error),
            }
        }
        gathered
    }

    /// A path that gave nothing to check is a mistake, such as a failed command before a pipe, and never a pass.
    fn refuse_idle_paths(&self, gathered: &mut Gathered, examined: &[bool]) {
        let read = || gathered.found.iter().zip(&gathered.inputs).zip(examined);
        let mut idle = Vec::new();
        for ((found, input), _) in read().filter(|((found, _), is_examined)| found.is_named && !**is_examined) {
            let why = if input.source.text().trim().is_empty() {
                "is empty"
            } else {
                "holds no config that kubewright knows"
            };
            idle.push(format!("{} {why}", found.name));
        }
        // A file under two of the paths is counted for the first, so one folder with something is enough for those.
        let busy: HashSet<_> =
            read().filter(|(_, is_examined)| **is_examined).map(|((found, _), _)| found.argument).collect();
        let overlaps = |path: &PathBuf| {
            let mut others = busy.iter().filter_map(|argument| self.paths.get(*argument));
            others.any(|other| other == "." || path == "." || other.starts_with(path) || path.starts_with(other))
        };
        let folders = self.paths.iter().filter(|path| gathered.failures.is_empty() && path.is_dir() && !overlaps(path));
        idle.extend(folders.map(|path| format!("the folder {} holds no config that kubewright knows", path.display())));
        let refusal = |why| anyhow!("nothing to check: {why}; `--only-relevant` passes over such inputs");
        gathered.failures.extend(idle.into_iter().map(refusal));
    }

    fn report(&self, findings: &[Finding], summary: &Summary, is_complete: bool, terminal: &Terminal) {
        for (spans, what) in
            [(&summary.passed_over.placeholders, "placeholder"), (&summary.passed_over.fragments, "fragment")]
        {
            spans.iter().for_each(|span| terminal.detail(&format!("{what} at {span}")));
        }
        let has_nothing_to_say = self.output == Format::Human && summary.files == 0 && !is_complete;
        let text = if has_nothing_to_say { String::new() } else { self.output.summarised(findings, summary) };
        if self.fix && self.reads_stdin() {
            // Standard output carries the repaired text.
            terminal.to_stderr(&text);
        } else if self.output == Format::Human {
            terminal.styled_output(&text);
        } else {
            terminal.output(&text);
        }
    }
}

/// Keeps one of the ways in which a file was given. Standard input takes the place of the file that it stands for.
fn once_each(all: Vec<Found>, checkout: &Checkout) -> Vec<Found> {
    let (mut kept, mut positions) = (Vec::<Found>::new(), HashMap::new());
    for found in all {
        let position = *positions.entry(checkout.locate(&found.name)).or_insert(kept.len());
        let Some(first) = kept.get_mut(position) else {
            kept.push(found);
            continue;
        };
        (first.is_named, first.is_in_folder) =
            (first.is_named || found.is_named, first.is_in_folder || found.is_in_folder);
        first.path = first.path.take().filter(|_| found.path.is_some());
    }
    kept
}

impl Gathered {
    /// Makes and saves the repairs. What could not be saved is reported as it still is.
    fn repair(&mut self, check: impl Fn(&[Input]) -> Report) -> Report {
        let before = self.inputs.clone();
        let (repaired, report) = kubewright_check::fix_files(&mut self.inputs, &check);
        let mut repairs: HashMap<&str, usize> = HashMap::new();
        repaired.iter().for_each(|finding| *repairs.entry(finding.span.file()).or_default() += 1);
        let failures = self.failures.len();
        for ((found, new), old) in self.found.iter().zip(&mut self.inputs).zip(before) {
            let made = repairs.get(found.name.as_str()).copied().unwrap_or_default();
            let saved = match &found.path {
                None => save::to_stdout(&new.source).map(|()| true),
                Some(_) if made == 0 => continue,
                Some(path) => save::in_place(path, &old.source, &new.source),
            };
            match saved.with_context(|| format!("cannot repair {}", found.name)) {
                Ok(is_new) => self.summary.repairs += if is_new { made } else { 0 },
                Err(error) => {
                    self.failures.push(error);
                    *new = old;
                }
            }
        }
        if self.failures.len() > failures { check(&self.inputs) } else { report }
    }
}
