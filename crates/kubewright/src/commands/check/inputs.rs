//! Finds and reads the files to check, without ever waiting on one.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use kubewright_check::Input;
use kubewright_finding::Source;
use kubewright_host::disk;
use walkdir::{DirEntry, WalkDir};

use super::checkout::Checkout;

/// Folders of other tools' copies.
const NEVER_ENTERED: [&str; 4] = [".git", ".terraform", ".terragrunt-cache", "node_modules"];

/// One thing to read.
pub(super) struct Found {
    /// Which PATH of the command line led to it.
    pub(super) argument: usize,
    pub(super) name: String,
    /// `None` for standard input.
    pub(super) path: Option<PathBuf>,
    /// The user asked for this very file, which must then hold something to check.
    pub(super) is_named: bool,
    pub(super) is_in_folder: bool,
}

/// The files under a folder, in the order of their names, and how many files and folders are excluded. Links to folders
/// are not followed.
pub(super) fn walk(folder: &Path, argument: usize, checkout: &Checkout) -> (Vec<Result<Found>>, usize) {
    let mut excluded = 0;
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let may_hold = match entry.file_type().is_dir() {
            true => !NEVER_ENTERED.contains(&name.as_ref()),
            false => kubewright_check::may_be_config(&name) && (entry.file_type().is_file() || entry.path().is_file()),
        };
        let is_excluded = may_hold && checkout.excludes(&entry.path().to_string_lossy());
        excluded += usize::from(is_excluded);
        may_hold && !is_excluded
    };
    let found = |entry: DirEntry| {
        let path = entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned();
        let name = path.to_string_lossy().into_owned();
        Found { argument, name, path: Some(path), is_named: false, is_in_folder: true }
    };
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let files = entries.filter(|entry| entry.as_ref().map_or(true, |entry| !entry.file_type().is_dir()));
    let files = files.map(|entry| entry.map(found).context("cannot read a folder")).collect();
    (files, excluded)
}

impl Found {
    /// The text, or `None` for a file that was not asked for and holds nothing for the rules.
    pub(super) fn read(&self, checkout: &Checkout) -> Result<Option<Input>> {
        let name = &self.name;
        let bytes = match &self.path {
            Some(path) => open(path).and_then(head),
            None => head(std::io::stdin()),
        };
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        let fits = bytes.len() as u64 <= Source::MAX_BYTES;
        self.admit(Source::decode(name, bytes), fits, checkout)
    }

    /// What [`Self::read`] makes of the text, which `fits` the limit or was cut at it.
    pub(super) fn admit(&self, source: Arc<Source>, fits: bool, checkout: &Checkout) -> Result<Option<Input>> {
        let name = &self.name;
        // Standard input is kept in any case, as `--fix` must write it out again.
        let is_wanted = if fits { kubewright_check::is_worth_reading } else { kubewright_check::is_relevant };
        if !self.is_named && self.path.is_some() && !is_wanted(&source) {
            return Ok(None);
        }
        ensure!(fits, "cannot read {name}: it is larger than the limit of {} MiB; split it", Source::MAX_BYTES >> 20);
        let version = checkout.version(name);
        Ok(Some(Input { source, is_named: self.is_named, is_in_folder: self.is_in_folder, version }))
    }
}

/// A file that was not asked for, if it can be read.
pub(super) fn read_if_possible(path: &Path, name: &str) -> Option<Arc<Source>> {
    let bytes = head(File::open(path.is_file().then_some(path)?).ok()?).ok()?;
    (bytes.len() as u64 <= Source::MAX_BYTES).then(|| Source::decode(name, bytes))
}

fn open(path: &Path) -> Result<File> {
    if !path.metadata()?.is_file() && !disk::is_inherited(path) {
        bail!("it is a pipe, a socket or a device, not a file; to check a stream, pipe it to `kubewright check -`");
    }
    Ok(File::open(path)?)
}

/// One byte more than the limit, to tell that it was passed.
fn head(stream: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    stream.take(Source::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    bytes.shrink_to_fit();
    Ok(bytes)
}
