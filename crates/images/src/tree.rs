//! The names in an image's file system, built up layer by layer.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::Read;

use tar::EntryType;

use crate::Error;
use crate::layer::{self, Leash};
use crate::limits::{self, Tally};

const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";
/// Linux follows no more links than this in one path.
const MAX_LINKS: usize = 40;
/// Linux takes no longer path or link target.
const MAX_PATH_BYTES: usize = 4096;
/// The path parts that may be looked up for one layer. Long chains of links could otherwise take hours.
const MAX_STEPS: usize = 32 * limits::ENTRIES;

/// A folder is known by a number, so that giving it a new number empties it.
type Folder = usize;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Folder(Folder),
    Program,
    /// A file that nobody may run, a device or a FIFO.
    Inert,
    Link(Box<str>),
}

/// What a layer puts at a path.
enum Addition {
    Folder,
    HardLink(String),
    Leaf(Kind),
}

/// The file names of an image, without the contents.
#[derive(Debug, Default)]
pub struct Tree {
    root: Folder,
    last_folder: Folder,
    entries: HashMap<(Folder, String), Kind>,
    tally: Tally,
}

impl Tree {
    /// Lays a layer, a tar stream that may be compressed, over those before it.
    pub fn apply(&mut self, layer: impl Read) -> Result<(), Error> {
        let (what, leash, steps) = ("a layer", Leash::new(), Cell::new(0));
        let mut archive = leash.archive(layer::decompress(layer, what)?.0);
        // A whiteout hides only what lower layers hold, wherever it stands in its own, so the additions wait.
        let mut additions = Vec::new();
        leash.walk(archive.entries(), what, limits::LAYER_BYTES, |entry| {
            let (path, target) = layer::names(entry);
            self.tally.add(path.len() + target.len())?;
            let header = entry.header();
            let is_executable = header.mode().is_ok_and(|mode| mode & 0o111 != 0);
            let addition = match header.entry_type() {
                _ if path.is_empty() || path.len().max(target.len()) > MAX_PATH_BYTES => return Ok(()),
                _ if split(&path).1.starts_with(WHITEOUT) => return self.hide(&path, &steps),
                EntryType::XGlobalHeader => return Ok(()),
                EntryType::Directory => Addition::Folder,
                EntryType::Link => Addition::HardLink(target),
                EntryType::Symlink => Addition::Leaf(Kind::Link(target.into())),
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse if is_executable => {
                    Addition::Leaf(Kind::Program)
                }
                _ => Addition::Leaf(Kind::Inert),
            };
            additions.push((path, addition));
            Ok(())
        })?;
        additions.into_iter().try_for_each(|(path, addition)| self.add(&path, addition, &steps))
    }

    /// Whether `path` leads, through any links, to a file that may be run.
    pub fn is_program(&self, path: &str) -> bool {
        self.follow(path, &Cell::new(0)) == Ok(Some(Kind::Program))
    }

    fn hide(&mut self, whiteout: &str, steps: &Cell<usize>) -> Result<(), Error> {
        let (parent, name) = split(whiteout);
        if name == OPAQUE {
            let empty = self.new_folder();
            if parent.is_empty() {
                self.root = empty;
            } else if let Some(slot) = self.slot(parent, steps)? {
                self.entries.insert(slot, Kind::Folder(empty));
            }
        } else if let Some(slot) = self.slot(&format!("{parent}/{}", name.replacen(WHITEOUT, "", 1)), steps)? {
            self.entries.remove(&slot);
        }
        Ok(())
    }

    fn add(&mut self, path: &str, addition: Addition, steps: &Cell<usize>) -> Result<(), Error> {
        let (parent, name) = split(path);
        let slot = (self.make_folder(parent, steps)?, name.to_owned());
        let kind = match addition {
            Addition::Folder if matches!(self.entries.get(&slot), Some(Kind::Folder(_))) => return Ok(()),
            Addition::Folder => Kind::Folder(self.new_folder()),
            Addition::HardLink(target) => match self.slot(&target, steps)?.and_then(|slot| self.entries.get(&slot)) {
                Some(Kind::Folder(_)) | None => Kind::Inert,
                Some(kind) => kind.clone(),
            },
            Addition::Leaf(kind) => kind,
        };
        if let Kind::Link(target) = &kind {
            self.tally.add(target.len())?;
        }
        self.entries.insert(slot, kind);
        Ok(())
    }

    /// A layer need not list the folders that hold its files.
    fn make_folder(&mut self, path: &str, steps: &Cell<usize>) -> Result<Folder, Error> {
        let (mut existing, mut missing) = (path, Vec::new());
        let mut folder = loop {
            if let Some(Kind::Folder(folder)) = self.follow(existing, steps)? {
                break folder;
            }
            let (parent, name) = split(existing);
            missing.push(name);
            existing = parent;
        };
        for name in missing.into_iter().rev() {
            self.tally.add(name.len())?;
            let inner = self.new_folder();
            self.entries.insert((folder, name.to_owned()), Kind::Folder(inner));
            folder = inner;
        }
        Ok(folder)
    }

    fn new_folder(&mut self) -> Folder {
        self.last_folder += 1;
        self.last_folder
    }

    /// The key of `path` itself: links are followed in all but its last part.
    fn slot(&self, path: &str, steps: &Cell<usize>) -> Result<Option<(Folder, String)>, Error> {
        let (parent, name) = split(path);
        Ok(match self.follow(parent, steps)? {
            Some(Kind::Folder(folder)) => Some((folder, name.to_owned())),
            _ => None,
        })
    }

    /// What `path` leads to, as the kernel would find it with the image as the root. It is never a link.
    fn follow(&self, path: &str, steps: &Cell<usize>) -> Result<Option<Kind>, Error> {
        let (mut above, mut here) = (Vec::new(), self.root);
        let mut waiting = vec![path.split('/')];
        let (mut leaf, mut links) = (None, 0);
        while let Some(parts) = waiting.last_mut() {
            let Some(part) = parts.next() else {
                waiting.pop();
                continue;
            };
            if steps.replace(steps.get() + 1) > MAX_STEPS {
                return Err(Error::Limit(format!("a layer's paths take more than the limit of {MAX_STEPS} steps")));
            }
            match part {
                _ if leaf.is_some() => return Ok(None),
                "" | "." => {}
                ".." => here = above.pop().unwrap_or(self.root),
                name => match self.entries.get(&(here, name.to_owned())) {
                    None => return Ok(None),
                    Some(Kind::Link(target)) if links == MAX_LINKS || target.is_empty() => return Ok(None),
                    Some(Kind::Link(target)) => {
                        links += 1;
                        if target.starts_with('/') {
                            (above, here) = (Vec::new(), self.root);
                        }
                        waiting.push(target.split('/'));
                    }
                    Some(Kind::Folder(inner)) => above.push(std::mem::replace(&mut here, *inner)),
                    Some(other) => leaf = Some(other.clone()),
                },
            }
        }
        Ok(leaf.or(Some(Kind::Folder(here))))
    }
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
