//! The node's files, as a real run and a dry run each see them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kubewright_host::disk;
use kubewright_model::Result;
use kubewright_render::File;

/// What a dry run would have changed. `None` is a removed file.
type Changes = BTreeMap<String, Option<Vec<u8>>>;

/// Reads and writes files. In a dry run, writes stay in memory, where later reads find them.
pub struct Files {
    held_back: Option<Mutex<Changes>>,
}

impl Files {
    /// The mode of keys, kubeconfigs and manifests.
    pub const PRIVATE: u32 = 0o600;
    /// The mode of certificates and the kubelet's configuration.
    pub const PUBLIC: u32 = 0o644;

    pub fn new(dry_run: bool) -> Self {
        Self { held_back: dry_run.then(Mutex::default) }
    }

    pub fn is_dry_run(&self) -> bool {
        self.held_back.is_some()
    }

    /// A file's content, or `None` if it does not exist.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.changes().and_then(|changes| changes.get(path).cloned()) {
            Some(content) => Ok(content),
            None => Ok(disk::read_optional(path)?),
        }
    }

    pub fn exists(&self, path: &str) -> bool {
        let changed = self.changes().and_then(|changes| changes.get(path).map(Option::is_some));
        changed.unwrap_or_else(|| disk::exists(path))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>, mode: u32) -> Result<()> {
        match self.changes() {
            Some(mut changes) => drop(changes.insert(path.to_owned(), Some(content.as_ref().to_vec()))),
            None => disk::write(path, content, mode)?,
        }
        Ok(())
    }

    /// Writes a rendered file.
    pub fn put(&self, file: &File) -> Result<()> {
        self.write(&file.path, &file.text, file.mode)
    }

    pub fn remove(&self, path: &str) -> Result<()> {
        match self.changes() {
            Some(mut changes) => drop(changes.insert(path.to_owned(), None)),
            None => drop(disk::remove(path)?),
        }
        Ok(())
    }

    /// Makes a folder, unless it exists.
    pub fn create_folder(&self, path: &str, mode: u32) -> Result<()> {
        if self.is_dry_run() { Ok(()) } else { Ok(disk::create_folder(path, mode)?) }
    }

    /// The paths and contents that a dry run would have written.
    pub fn unwritten(&self) -> Vec<(String, Vec<u8>)> {
        let changes = self.changes().map(|changes| changes.clone()).unwrap_or_default();
        changes.into_iter().filter_map(|(path, content)| Some((path, content?))).collect()
    }

    fn changes(&self) -> Option<MutexGuard<'_, Changes>> {
        Some(self.held_back.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
