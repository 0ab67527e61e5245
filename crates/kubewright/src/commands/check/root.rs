//! A folder that stands for a node's disk.

use std::io::ErrorKind;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use kubewright_finding::Source;
use kubewright_render::{Disk, Entry};

pub(super) struct Root<'a>(pub &'a Path);

impl Root<'_> {
    /// The renderer follows links itself, so that none leads out of the folder.
    fn real(&self, path: &str) -> PathBuf {
        self.0.join(path.trim_start_matches('/'))
    }
}

impl Disk for Root<'_> {
    fn entry(&self, path: &str) -> Entry {
        let path = self.real(path);
        match path.symlink_metadata().map(|metadata| metadata.file_type()) {
            Ok(kind) if kind.is_file() => Entry::File,
            Ok(kind) if kind.is_dir() => Entry::Directory,
            Ok(kind) if kind.is_socket() => Entry::Socket,
            Ok(kind) if kind.is_symlink() => {
                path.read_link().map_or(Entry::Unknown, |to| Entry::Link(to.to_string_lossy().into()))
            }
            Ok(_) => Entry::Special,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Entry::Missing,
            Err(_) => Entry::Unknown,
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        let path = self.real(path);
        path.symlink_metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= Source::MAX_BYTES)?;
        std::fs::read_to_string(path).ok()
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        self.real(folder).read_dir().ok()?.map(|entry| Some(entry.ok()?.file_name().to_string_lossy().into())).collect()
    }
}
