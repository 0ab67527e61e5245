//! A node's files. They are all root's, and a folder exists where it holds something.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use kubewright_model::Result;
use kubewright_model::files::{Content, Files, Status};
use kubewright_render::{Disk, Entry, paths};

/// Files by their paths.
#[derive(Debug, Clone, Default)]
pub struct MemoryDisk(BTreeMap<String, (Content, Status)>);

impl MemoryDisk {
    pub(crate) fn write(&mut self, path: &str, content: Option<Content>, mode: u32, now: SystemTime) {
        match content {
            Some(content) => self
                .0
                .insert(path.to_owned(), (content, Status { mode, is_folder: false, is_roots: true, modified: now })),
            None => self.0.remove(path),
        };
    }

    /// A file's text, which is empty if it is missing.
    pub fn text(&self, path: &str) -> String {
        self.read(path).unwrap_or_default()
    }

    pub(crate) fn paths_under(&self, folder: &str) -> Vec<String> {
        self.0.keys().filter(|path| paths::strip(path, folder).is_some()).cloned().collect()
    }

    /// Renames a folder or, with no new name, removes it.
    pub(crate) fn move_all(&mut self, from: &str, to: Option<&str>) {
        for path in self.paths_under(from) {
            let file = self.0.remove(&path);
            self.0.extend(to.map(|to| path.replacen(from, to, 1)).zip(file));
        }
    }

    fn names_in(&self, folder: &str) -> BTreeSet<String> {
        let start = format!("{}/", folder.trim_end_matches('/'));
        self.0.keys().filter_map(|path| Some(path.strip_prefix(&start)?.split('/').next()?.to_owned())).collect()
    }
}

impl Disk for MemoryDisk {
    fn entry(&self, path: &str) -> Entry {
        match self.0.get(path) {
            Some(_) => Entry::File,
            None if self.names_in(path).is_empty() => Entry::Missing,
            None => Entry::Directory,
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        String::from_utf8(self.0.get(path)?.0.0.clone()).ok()
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        (self.entry(folder) == Entry::Directory).then(|| self.names_in(folder).into_iter().collect())
    }
}

impl Files for MemoryDisk {
    fn content(&self, path: &str) -> Result<Option<Content>> {
        Ok(self.0.get(path).map(|(content, _)| content.clone()))
    }

    fn status(&self, path: &str) -> Result<Option<Status>> {
        let folder = Status { mode: 0o755, is_folder: true, is_roots: true, modified: SystemTime::UNIX_EPOCH };
        Ok(self.0.get(path).map(|(_, status)| *status).or(self.exists(path).then_some(folder)))
    }

    fn exists(&self, path: &str) -> bool {
        self.entry(path) != Entry::Missing
    }

    fn children(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.names_in(folder).iter().map(|name| paths::join(folder, name)).collect())
    }

    fn change_time(&self, path: &str) -> Option<SystemTime> {
        Some(self.status(path).ok()??.modified)
    }

    fn absolute(&self, path: &str) -> String {
        paths::join("/", path)
    }
}
