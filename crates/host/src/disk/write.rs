//! Changes to the disk. Each is synced, with its folder, before it returns.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use super::{Result, failed, unless_missing};

/// The kubelet starts whatever it finds among the manifests, unless the name starts with a dot.
const HIDDEN: &str = ".kubewright-";

/// Replaces a file in one step, and makes the folders above it with mode 0755.
///
/// The content has `mode` from its first byte, whatever the umask, and an existing file keeps its owner. A link is
/// written through, so that a file which the user keeps elsewhere stays there, even before it exists.
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    write_with(path, mode, |file| file.write_all(content.as_ref()))
}

/// [`write`], for content that comes as a stream. If `fill` fails, the old file stays.
pub fn write_with<T>(path: impl AsRef<Path>, mode: u32, fill: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
    let path = path.as_ref();
    let target = behind_links(path).map_err(failed("write", path))?;
    create_folder(parent(&target), 0o755)?;
    let attempt = || {
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
        }
        let mut temporary = tempfile::Builder::new().prefix(HIDDEN).suffix(".tmp").tempfile_in(parent(&target))?;
        let file = temporary.as_file_mut();
        if let Some(old) = old {
            // Only root may give a file away. Anybody else comes to own it, as with an editor.
            let _ = fchown(&*file, Some(old.uid()), Some(old.gid()));
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        let value = fill(file)?;
        file.sync_all()?;
        temporary.persist(&target)?;
        sync_parent(&target)?;
        Ok(value)
    };
    attempt().map_err(failed("write", path))
}

/// Where a chain of links ends. A folder that it names is never made: that may be a disk which is not mounted.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut target = path.to_owned();
    for followed in 0..MOST_LINKS {
        if target.is_symlink() {
            target = parent(&target).join(fs::read_link(&target)?);
        } else if followed > 0 && !parent(&target).is_dir() {
            let reason = format!("it is a link to {}, whose folder does not exist", target.display());
            return Err(io::Error::new(ErrorKind::InvalidInput, reason));
        } else {
            return Ok(target);
        }
    }
    Err(io::Error::new(ErrorKind::InvalidInput, "it is a link that leads in a circle"))
}

/// Whether a file's name is that of a write which was killed before it ended.
pub fn is_temporary(name: &str) -> bool {
    name.starts_with(HIDDEN) && name.ends_with(".tmp")
}

/// Makes a folder with `mode`, and those above it with 0755. One that exists is left as it is.
pub fn create_folder(path: impl AsRef<Path>, mode: u32) -> Result<()> {
    let path = path.as_ref();
    if path.is_dir() || parent(path) == path {
        return Ok(());
    }
    create_folder(parent(path), 0o755)?;
    match DirBuilder::new().mode(mode).create(path) {
        Err(_) if path.is_dir() => Ok(()),
        made => made
            .and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
            .and_then(|()| sync_parent(path))
            .map_err(failed("create the folder", path)),
    }
}

/// Moves a file or folder within one file system.
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    fs::rename(from, to).and_then(|()| sync_parent(to)).and_then(|()| sync_parent(from)).map_err(failed("move", from))
}

/// Removes a file or a link, and says whether it was there.
pub fn remove(path: impl AsRef<Path>) -> Result<bool> {
    removed(path.as_ref(), fs::remove_file(&path))
}

/// Removes a folder if it is empty and not a mount point or a link, and says whether it did.
pub fn remove_empty_folder(path: impl AsRef<Path>) -> Result<bool> {
    match fs::remove_dir(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::ResourceBusy) => Ok(false),
        other => removed(path.as_ref(), other),
    }
}

/// Removes a file, or a folder with all that it holds, and says whether it was there.
///
/// Links are not followed, and a folder with anything mounted at or under it is refused: that may be a Pod's volume.
pub fn remove_tree(path: impl AsRef<Path>) -> Result<bool> {
    let path = path.as_ref();
    if !fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir()) {
        return remove(path);
    }
    let attempt = || match crate::system::mounts_at_or_under(path)?.first() {
        Some(mount) => Err(io::Error::new(ErrorKind::ResourceBusy, format!("{} is mounted", mount.display()))),
        None => fs::remove_dir_all(path),
    };
    removed(path, attempt())
}

fn removed(path: &Path, outcome: io::Result<()>) -> Result<bool> {
    Ok(unless_missing(outcome.and_then(|()| sync_parent(path)).map_err(failed("remove", path)))?.is_some())
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn sync_parent(path: &Path) -> io::Result<()> {
    match File::open(parent(path))?.sync_all() {
        // Some network and FUSE file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::{list, mode, read};

    #[test]
    fn content_is_private_and_hidden_until_it_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let key = folder.path().join("pki/ca.key");
        write(&key, "old", 0o644).unwrap();
        let failure = write_with::<()>(&key, 0o600, |file| {
            assert_eq!(file.metadata()?.mode() & 0o777, 0o600);
            let names = list(parent(&key)).unwrap();
            assert!(names[0].file_name().unwrap().to_string_lossy().starts_with('.'));
            Err(ErrorKind::StorageFull.into())
        });
        assert!(failure.is_err());
        assert_eq!(read(&key).unwrap(), b"old");
        assert_eq!(list(parent(&key)).unwrap().len(), 1);
        write(&key, "new", 0o600).unwrap();
        assert_eq!((read(&key).unwrap(), mode(&key).unwrap()), (b"new".to_vec(), Some(0o600)));
    }

    #[test]
    fn a_dangling_link_stays_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        for (target, link) in [("second", "first"), ("file", "second"), ("unmounted/file", "lost"), ("loop", "loop")] {
            std::os::unix::fs::symlink(target, at(link)).unwrap();
        }
        write(at("first"), "new", 0o600).unwrap();
        assert_eq!(read(at("file")).unwrap(), b"new");
        assert!(write(at("lost"), "", 0o600).unwrap_err().to_string().contains("unmounted/file"));
        assert!(write(at("loop"), "", 0o600).is_err() && !at("unmounted").exists());
        assert!(["first", "second", "lost", "loop"].iter().all(|link| at(link).is_symlink()));
    }

    #[test]
    fn a_link_is_written_through_but_not_removed_through() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        write(at("real/file"), "old", 0o644).unwrap();
        std::os::unix::fs::symlink("real/file", at("link")).unwrap();
        std::os::unix::fs::symlink("real", at("folder-link")).unwrap();
        write(at("link"), "new", 0o644).unwrap();
        assert!(remove_tree(at("folder-link")).unwrap());
        assert!(!remove_empty_folder(at("real")).unwrap());
        assert_eq!(read(at("real/file")).unwrap(), b"new");
        assert!(remove_tree(at("real")).unwrap() && !remove_tree(at("real")).unwrap());
    }
}
