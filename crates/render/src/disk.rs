//! What the renderer may ask about a node's disk.

use crate::paths;

/// Linux gives up after this many links in one path, and so do we.
pub(crate) const MAX_LINKS: usize = 40;

/// What is at a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// There is no way to tell. Nothing unknown is ever reported as a fault.
    Unknown,
    Missing,
    File,
    Directory,
    Socket,
    /// A device or a FIFO.
    Special,
    /// A symbolic link, with its target as written.
    Link(String),
}

/// A read-only view of a node's disk.
///
/// Paths are absolute and clean, and the renderer follows links itself: no parent of a path that it passes is a
/// known link. So an implementation that looks under some root folder cannot be led out of it.
pub trait Disk {
    /// What is at `path`, without following a link there.
    fn entry(&self, path: &str) -> Entry;
    /// The text of a regular file, or `None` if it is unknown, unreadable or too large.
    fn read(&self, path: &str) -> Option<String>;
    /// Why a command on the node could not [read](Self::read) this file or [list](Self::list) this folder either.
    /// `None` if it could, or if that is unknown.
    fn obstacle(&self, _path: &str) -> Option<String> {
        None
    }
    /// The names in a folder, in any order, or `None` if they are not all known.
    fn list(&self, _folder: &str) -> Option<Vec<String>> {
        None
    }
}

/// A disk about which nothing is known.
#[derive(Debug, Clone, Copy, Default)]
pub struct UnknownDisk;

impl Disk for UnknownDisk {
    fn entry(&self, _: &str) -> Entry {
        Entry::Unknown
    }

    fn read(&self, _: &str) -> Option<String> {
        None
    }
}

/// Follows every link in `path`, and gives the real path and what is there: never a link.
/// A loop of links counts as missing.
pub fn resolve(disk: &dyn Disk, path: &str) -> (String, Entry) {
    let mut pending = paths::join("/", path);
    for _ in 0..MAX_LINKS {
        let rest = pending.trim_start_matches('/');
        match descend(disk, "/", rest) {
            Descent::Reached(entry) => return (pending, entry),
            Descent::Redirected(target) => pending = paths::join("/", &target),
        }
    }
    (paths::join("/", path), Entry::Missing)
}

/// The end of a walk down from a folder.
pub(crate) enum Descent {
    Reached(Entry),
    /// A link was met. The walk must start again at this path, which is absolute or relative to the same folder.
    Redirected(String),
}

/// Walks `rest` down from `folder`, a real path, as far as the first link.
pub(crate) fn descend(disk: &dyn Disk, folder: &str, rest: &str) -> Descent {
    let mut walked = String::new();
    let mut entry = if rest.is_empty() { disk.entry(folder) } else { Entry::Unknown };
    let mut names = rest.split('/').filter(|name| !name.is_empty());
    while let Some(name) = names.next() {
        let here = paths::join(&walked, name);
        entry = disk.entry(&paths::join(folder, &here));
        match &entry {
            Entry::Link(target) => {
                let start = if target.starts_with('/') { target.clone() } else { paths::join(&walked, target) };
                return Descent::Redirected(names.fold(start, |path, name| path + "/" + name));
            }
            Entry::Directory | Entry::Unknown => walked = here,
            _ if names.next().is_some() => return Descent::Reached(Entry::Missing),
            _ => {}
        }
    }
    Descent::Reached(entry)
}
