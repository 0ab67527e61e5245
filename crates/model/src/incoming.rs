//! Files that are on their way to a node. A plan sees the disk as it will be once they have arrived.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use kubewright_render::{Disk, Entry, paths, resolve};

use crate::Result;
use crate::files::{Content, Files, Status};
use crate::journal::FileChange;

/// What the arrival changes. No path leads through a link.
#[derive(Debug, Clone, Default)]
pub struct Incoming {
    /// In place before anything restarts.
    pub files: Vec<FileChange>,
    /// Nothing that runs reads these, so by themselves they are no change.
    pub records: Vec<FileChange>,
    pub notes: Vec<String>,
}

impl Incoming {
    /// The change that gives the file at `path` other content.
    pub fn new_content(&self, disk: &dyn Disk, path: &str) -> Option<&FileChange> {
        let real = (!self.files.is_empty()).then(|| resolve(disk, path).0)?;
        self.files.iter().find(|file| file.path == real && file.before != file.after)
    }

    /// `disk`, with the files as if they had been written `now`.
    pub fn over(&self, disk: Arc<dyn Files>, now: SystemTime) -> Arc<dyn Files> {
        let changed = self.files.iter().chain(&self.records).filter(|file| file.before != file.after);
        let files: BTreeMap<_, _> = changed.map(|file| (file.path.clone(), file.clone())).collect();
        let written = files.values().filter(|file| file.after.is_some());
        let above = written.flat_map(|file| file.path.match_indices('/').filter_map(|(at, _)| file.path.get(..at)));
        let folders = above.filter(|folder| !folder.is_empty() && !disk.exists(folder)).map(str::to_owned).collect();
        Arc::new(Overlay { below: disk, files, folders, now })
    }
}

struct Overlay {
    below: Arc<dyn Files>,
    files: BTreeMap<String, FileChange>,
    /// Those that have yet to be made.
    folders: BTreeSet<String>,
    now: SystemTime,
}

impl Overlay {
    fn real(&self, path: &str) -> String {
        resolve(&*self.below, path).0
    }

    fn file(&self, path: &str) -> Option<&FileChange> {
        self.files.get(&self.real(path))
    }

    fn is_new(&self, real: &str) -> bool {
        self.files.contains_key(real) || self.folders.contains(real)
    }

    fn names_in(&self, real: &str, present: Vec<String>) -> Vec<String> {
        let new = self.files.keys().chain(&self.folders).filter(|path| paths::parent(path) == real);
        let mut names: BTreeSet<_> = new.map(|path| paths::file_name(path).to_owned()).chain(present).collect();
        names.retain(|name| self.files.get(&paths::join(real, name)).is_none_or(|file| file.after.is_some()));
        names.into_iter().collect()
    }
}

impl Disk for Overlay {
    fn entry(&self, path: &str) -> Entry {
        match self.files.get(path) {
            Some(file) if file.after.is_some() => Entry::File,
            Some(_) => Entry::Missing,
            None if self.folders.contains(path) => Entry::Directory,
            None => self.below.entry(path),
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        let Some(file) = self.files.get(path) else { return self.below.read(path) };
        String::from_utf8(file.after.clone()?.0).ok()
    }

    fn obstacle(&self, path: &str) -> Option<String> {
        self.below.obstacle(path).filter(|_| !self.is_new(path))
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        Some(self.names_in(folder, if self.folders.contains(folder) { Vec::new() } else { self.below.list(folder)? }))
    }
}

impl Files for Overlay {
    fn content(&self, path: &str) -> Result<Option<Content>> {
        self.file(path).map_or_else(|| self.below.content(path), |file| Ok(file.after.clone()))
    }

    fn status(&self, path: &str) -> Result<Option<Status>> {
        let new = |mode, is_folder| Status { mode, is_folder, is_roots: true, modified: self.now };
        match self.file(path) {
            Some(file) => Ok(file.after.as_ref().map(|_| new(file.mode, false))),
            None if self.folders.contains(&self.real(path)) => Ok(Some(new(0o755, true))),
            None => self.below.status(path),
        }
    }

    fn exists(&self, path: &str) -> bool {
        let is_there = || self.folders.contains(&self.real(path)) || self.below.exists(path);
        self.file(path).map_or_else(is_there, |file| file.after.is_some())
    }

    fn children(&self, folder: &str) -> Result<Vec<String>> {
        let present = self.below.children(folder)?.iter().map(|path| paths::file_name(path).to_owned()).collect();
        Ok(self.names_in(&self.real(folder), present).iter().map(|name| paths::join(folder, name)).collect())
    }

    fn change_time(&self, path: &str) -> Option<SystemTime> {
        if self.is_new(&self.real(path)) { Some(self.now) } else { self.below.change_time(path) }
    }

    fn absolute(&self, path: &str) -> String {
        self.below.absolute(path)
    }
}
