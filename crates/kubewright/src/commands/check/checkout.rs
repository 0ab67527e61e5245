//! The repository on this machine: where files are, and which project's settings hold for each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use kubewright_catalog::Version;
use kubewright_check::{Globs, Project, Tree};
use kubewright_config::inventory::Found;
use kubewright_finding::{Finding, Severity, Source};
use kubewright_fleet::sources;
use kubewright_render::paths;

use super::inputs;

#[derive(clap::Args, Default)]
pub struct ProjectFlags {
    /// Neither report nor repair this rule's findings. Repeat it, or part rules by commas
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = kubewright_check::rule_name)]
    ignore: Vec<&'static str>,
    /// Leave out the files and folders that match, as a line of .gitignore would
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Take the project's settings from this file [default: the .kubewright.yaml nearest above each input]
    #[arg(long, value_name = "FILE", conflicts_with = "no_project_file")]
    project_file: Option<PathBuf>,
    /// Read no .kubewright.yaml
    #[arg(long)]
    no_project_file: bool,
}

/// A project's settings, and the folder that its paths start from.
type Located = Arc<(String, Project)>;

pub(super) struct Checkout {
    working_dir: String,
    ignore: Vec<&'static str>,
    exclude: Globs,
    /// The settings that the command line chooses for every file.
    chosen: Option<Located>,
    /// By folder.
    nearest: Mutex<HashMap<String, Option<Located>>>,
    faults: Mutex<Vec<anyhow::Error>>,
}

impl Checkout {
    pub(super) fn new(flags: &ProjectFlags) -> Result<Self> {
        let working_dir = std::env::current_dir().unwrap_or_else(|_| "/".into()).to_string_lossy().into_owned();
        let mut exclude = Globs::default();
        flags.exclude.iter().try_for_each(|pattern| exclude.add(pattern).map_err(|why| anyhow!("--exclude {why}")))?;
        let (nearest, faults) = (Mutex::default(), Mutex::default());
        let mut checkout = Self { working_dir, ignore: flags.ignore.clone(), exclude, chosen: None, nearest, faults };
        checkout.chosen = match &flags.project_file {
            Some(path) => Some(checkout.load(&checkout.locate(&path.to_string_lossy()))?),
            None => flags.no_project_file.then(Arc::default),
        };
        Ok(checkout)
    }

    /// Fails if a project's settings could not be read, since no verdict can then be trusted.
    pub(super) fn ensure_sound(&self) -> Result<()> {
        self.faults.lock().unwrap_or_else(PoisonError::into_inner).pop().map_or(Ok(()), Err)
    }

    pub(super) fn excludes(&self, name: &str) -> bool {
        let from_here =
            || paths::strip(&self.locate(name), &self.working_dir).map_or_else(|| paths::clean(name), str::to_owned);
        self.exclude.cover(&from_here()) || self.ask(name, |project, path| Some(project.excludes(path))) == Some(true)
    }

    pub(super) fn version(&self, name: &str) -> Option<Version> {
        self.ask(name, |project, path| project.version(path).cloned())
    }

    pub(super) fn fail_on(&self, name: &str) -> Option<Severity> {
        self.ask(name, |project, _| project.fail_on)
    }

    /// Asks a file's project about the path that the file has in it.
    fn ask<T>(&self, name: &str, question: impl FnOnce(&Project, &str) -> Option<T>) -> Option<T> {
        let path = self.locate(name);
        let located = self.chosen.clone().or_else(|| self.nearest_to(&paths::parent(&path)))?;
        let (folder, project) = located.as_ref();
        question(project, paths::strip(&path, folder).unwrap_or(&path))
    }

    /// The search ends at the top of a git checkout.
    fn nearest_to(&self, folder: &str) -> Option<Located> {
        let known = || self.nearest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(located) = known().get(folder) {
            return located.clone();
        }
        let exists = |name: &&str| Path::new(folder).join(name).symlink_metadata().is_ok();
        let located =
            match Project::NAMES.iter().copied().find(exists).map(|name| self.load(&paths::join(folder, name))) {
                Some(loaded) => {
                    loaded.map_err(|fault| self.faults.lock().unwrap_or_else(PoisonError::into_inner).push(fault)).ok()
                }
                None if folder == "/" || exists(&".git") => None,
                None => self.nearest_to(&paths::parent(folder)),
            };
        known().insert(folder.to_owned(), located.clone());
        located
    }

    fn load(&self, path: &str) -> Result<Located> {
        let source = self.read(path).with_context(|| format!("cannot read the project's settings in {path}"))?;
        Ok(Arc::new((paths::parent(path), Project::parse(&source)?)))
    }
}

impl Tree for Checkout {
    fn locate(&self, name: &str) -> String {
        paths::absolute(&self.working_dir, name)
    }

    fn read(&self, path: &str) -> Option<Arc<Source>> {
        inputs::read_if_possible(Path::new(path), paths::strip(path, &self.working_dir).unwrap_or(path))
    }

    fn look(&self, path: &str) -> Found {
        sources::look(Path::new(path))
    }

    fn files_below(&self, folder: &str) -> Vec<String> {
        let files = sources::files_below(Path::new(folder)).unwrap_or_default();
        files.iter().map(|path| path.to_string_lossy().into_owned()).collect()
    }

    fn ignores(&self, finding: &Finding) -> bool {
        let by_project = || self.ask(finding.span.file(), |project, path| Some(project.ignores(path, finding.rule)));
        self.ignore.contains(&finding.rule) || by_project() == Some(true)
    }
}
