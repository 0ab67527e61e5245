//! Finds and reads the files to check, without ever waiting on one.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use kubewright_finding::Source;
use kubewright_host::disk;
use walkdir::{DirEntry, WalkDir};

/// The endings of the files that are looked at inside a folder.
const EXTENSIONS: [&str; 8] = ["yaml", "yml", "json", "conf", "j2", "tpl", "tmpl", "template"];

/// One thing to check.
pub(super) enum Input {
    Stdin,
    /// A path on the command line.
    Named(PathBuf),
    /// A file inside a folder or from a hook, which may have nothing to do with kubeadm.
    Found(PathBuf),
}

/// The inputs that a path stands for, in the order of their names. Links to folders inside it are not followed.
pub(super) fn expand(path: &Path, only_relevant: bool) -> Vec<Result<Input>> {
    if path == Path::new("-") {
        return vec![Ok(Input::Stdin)];
    }
    if !path.is_dir() {
        return vec![Ok(if only_relevant { Input::Found(path.to_owned()) } else { Input::Named(path.to_owned()) })];
    }
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != ".git");
    let found = |entry: DirEntry| Input::Found(entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned());
    let wanted = entries.filter(|entry| entry.as_ref().map_or(true, may_be_config));
    wanted.map(|entry| entry.map(found).context("cannot read a folder")).collect()
}

fn may_be_config(entry: &DirEntry) -> bool {
    let named_so = entry.path().extension().is_some_and(|ending| EXTENSIONS.iter().any(|known| ending == *known));
    named_so && (entry.file_type().is_file() || entry.path().is_file())
}

impl Input {
    pub(super) fn path(&self) -> Option<&Path> {
        match self {
            Self::Stdin => None,
            Self::Named(path) | Self::Found(path) => Some(path),
        }
    }

    /// The text, or `None` for a file of a folder that holds nothing for the rules.
    pub(super) fn read(&self) -> Result<Option<Arc<Source>>> {
        let name = self.path().map_or("<stdin>".into(), Path::to_string_lossy);
        let bytes = match self.path() {
            Some(path) => open(path).and_then(head),
            None => head(std::io::stdin()),
        };
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        let fits = bytes.len() as u64 <= Source::MAX_BYTES;
        let source = Source::decode(name.as_ref(), bytes);
        if matches!(self, Self::Found(_)) && !kubewright_check::is_relevant(&source) {
            return Ok(None);
        }
        ensure!(fits, "cannot read {name}: it is larger than the limit of {} MiB; split it", Source::MAX_BYTES >> 20);
        Ok(Some(source))
    }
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
    Ok(bytes)
}
