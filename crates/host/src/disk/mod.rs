//! Files. A read cannot hang or exhaust memory, and a write survives a power cut whole or not at all.

mod lock;
mod write;

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

pub use lock::Lock;
pub use write::{create_folder, is_temporary, remove, remove_empty_folder, remove_tree, rename, write, write_with};

/// The most that [`read`] takes, far above any config, key or manifest.
pub const MAX_FILE_SIZE: u64 = 16 << 20;

/// The result of a file operation.
pub type Result<T> = std::result::Result<T, Error>;

/// A file operation failed. It reads like "cannot read /etc/x: Permission denied".
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
pub struct Error {
    pub action: &'static str,
    pub path: PathBuf,
    pub cause: io::Error,
}

impl Error {
    /// Whether the path, or a folder above it, does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self.cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error { action, path: path.to_owned(), cause }
}

fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// Opens a regular file. Anything else is refused before it is opened, since opening a device can act on it.
pub(crate) fn open(path: impl AsRef<Path>) -> Result<File> {
    let path = path.as_ref();
    let regular = |metadata: fs::Metadata| match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder")),
        _ => Err(io::Error::new(ErrorKind::InvalidInput, "it is a FIFO, socket or device, not a regular file")),
    };
    let attempt = || {
        regular(fs::metadata(path)?)?;
        // The path may have become a FIFO since the look above.
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
        let file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
        regular(file.metadata()?)?;
        Ok(file)
    };
    attempt().map_err(failed("read", path))
}

/// Reads a stream to its end, or fails with [`ErrorKind::FileTooLarge`] once it passes `limit` bytes.
pub fn read_stream(stream: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        let size = if limit >= 1 << 20 { format!("{} MiB", limit >> 20) } else { format!("{limit} bytes") };
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than the limit of {size}")));
    }
    Ok(bytes)
}

/// Whether `path` names a stream that the caller holds open, as a shell's `<(command)` does. Opening one never waits.
pub fn is_inherited(path: &Path) -> bool {
    ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|start| path.starts_with(start))
}

/// Reads a regular file of at most `limit` bytes.
pub fn read_at_most(path: impl AsRef<Path>, limit: u64) -> Result<Vec<u8>> {
    read_stream(open(&path)?, limit).map_err(failed("read", path.as_ref()))
}

/// Reads a regular file of at most [`MAX_FILE_SIZE`].
pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    read_at_most(path, MAX_FILE_SIZE)
}

/// [`read`], with `None` for a file that does not exist.
pub fn read_optional(path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
    unless_missing(read(path))
}

/// [`read`], for UTF-8 text.
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    String::from_utf8(read(&path)?)
        .map_err(|_| io::Error::new(ErrorKind::InvalidData, "it is not UTF-8 text"))
        .map_err(failed("read", path.as_ref()))
}

/// Whether anything is at `path`. A broken link counts, and so does a path that cannot be looked at: reading it
/// then says why, where taking it for absent would have it made anew or passed over.
pub fn exists(path: impl AsRef<Path>) -> bool {
    !fs::symlink_metadata(&path).map_err(failed("look at", path.as_ref())).is_err_and(|error| error.is_not_found())
}

/// A file's permission bits, or `None` if it does not exist.
pub fn mode(path: impl AsRef<Path>) -> Result<Option<u32>> {
    let metadata = unless_missing(fs::metadata(&path).map_err(failed("look at", path.as_ref())))?;
    Ok(metadata.map(|metadata| metadata.permissions().mode() & 0o7777))
}

/// The full paths of what a folder holds, sorted. A missing folder holds nothing.
pub fn list(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(&folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = unless_missing(entries.map_err(failed("list", folder.as_ref())))?.unwrap_or_default();
    paths.sort();
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_regular_files_within_the_limit_are_read() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        fs::write(at("file"), "12345").unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, at("fifo"), rustix::fs::Mode::RUSR).unwrap();
        std::os::unix::fs::symlink("loop", at("loop")).unwrap();

        assert_eq!(read_at_most(at("file"), 5).unwrap(), b"12345");
        assert_eq!(read_at_most(at("file"), 4).unwrap_err().cause.kind(), ErrorKind::FileTooLarge);
        assert_eq!(read_optional(at("absent")).unwrap(), None);
        assert_eq!([at("absent"), at("file/below"), at("loop/below")].map(exists), [false, false, true]);
        for path in [at("fifo"), at("loop"), at("."), "/dev/zero".into()] {
            assert!(read_optional(&path).is_err(), "{path:?}");
        }
    }
}
