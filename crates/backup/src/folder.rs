//! Files that get their name only once they are whole.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use tempfile::NamedTempFile;

const PREFIX: &str = ".kubewright-partial-";

/// It is private, and goes when it is dropped. One that a killed process left goes when the next is begun there.
pub struct Partial(NamedTempFile);

impl Partial {
    pub fn begin(folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        for entry in fs::read_dir(folder)?.flatten().filter(|it| it.file_name().to_string_lossy().starts_with(PREFIX)) {
            if File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
                drop(fs::remove_file(entry.path()));
            }
        }
        let file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(folder)?;
        // Where there are no locks, nothing is cleared away either.
        drop(file.as_file().try_lock());
        Ok(Self(file))
    }

    pub fn file(&self) -> &File {
        self.0.as_file()
    }

    /// Reads it from its start.
    pub fn reopen(&self) -> io::Result<File> {
        self.0.reopen()
    }

    /// `path` is in the folder in which it was begun.
    pub fn name(self, path: &Path, replaces: bool) -> io::Result<()> {
        self.file().sync_all()?;
        if replaces { self.0.persist(path) } else { self.0.persist_noclobber(path) }?;
        // Some network file systems cannot sync a folder.
        drop(path.parent().map(|folder| File::open(folder)?.sync_all()));
        Ok(())
    }
}
