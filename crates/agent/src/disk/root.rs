//! A node's disk, as the renderer and the checks see it.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use kubewright_host::{disk, system};
use kubewright_render::{Disk, Entry, paths, resolve};

/// The files under a folder, seen as if that folder were `/`. No link and no `..` leads out of it.
#[derive(Debug, Clone)]
pub struct Root(PathBuf);

impl Root {
    /// The disk whose `/` is `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// Where the node's `path` is on this machine, once its links are followed. `None` if nothing is seen there.
    fn locate(&self, path: &str) -> Option<PathBuf> {
        let (real, entry) = resolve(&Literal(self), path);
        (!matches!(entry, Entry::Missing | Entry::Unknown)).then(|| self.under(&real))
    }

    fn under(&self, path: &str) -> PathBuf {
        self.0.join(path.trim_start_matches('/'))
    }
}

impl Disk for Root {
    fn entry(&self, path: &str) -> Entry {
        let path = paths::join("/", path);
        let (folder, name) = path.rsplit_once('/').unwrap_or_default();
        match resolve(&Literal(self), &format!("/{folder}")) {
            (_, unseen @ (Entry::Missing | Entry::Unknown)) => unseen,
            (real, _) => Literal(self).entry(&format!("{real}/{name}")),
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        disk::read_text(self.locate(path)?).ok()
    }

    fn obstacle(&self, path: &str) -> Option<String> {
        let path = self.locate(path)?;
        let error = if path.is_dir() { disk::list(path).err() } else { disk::read_text(path).err() }?;
        // The commands on a node run as root, who may be let in where this user is not.
        let binds_root = error.cause.kind() != ErrorKind::PermissionDenied || system::uid() == 0;
        binds_root.then(|| error.cause.to_string())
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        let entries = fs::read_dir(self.locate(folder)?).ok()?;
        entries.map(|entry| Some(entry.ok()?.file_name().to_string_lossy().into_owned())).collect()
    }
}

/// A root that trusts its paths to have no link among their parents.
struct Literal<'a>(&'a Root);

impl Disk for Literal<'_> {
    fn entry(&self, path: &str) -> Entry {
        let path = self.0.under(path);
        match fs::symlink_metadata(&path).map(|metadata| metadata.file_type()) {
            Ok(kind) if kind.is_file() => Entry::File,
            Ok(kind) if kind.is_dir() => Entry::Directory,
            Ok(kind) if kind.is_socket() => Entry::Socket,
            Ok(kind) if kind.is_symlink() => {
                let target = fs::read_link(path).ok().and_then(|target| target.into_os_string().into_string().ok());
                target.map_or(Entry::Unknown, Entry::Link)
            }
            Ok(_) => Entry::Special,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Entry::Missing,
            Err(_) => Entry::Unknown,
        }
    }

    fn read(&self, _: &str) -> Option<String> {
        None
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use kubewright_host::disk::write;

    #[test]
    fn links_stay_under_the_root() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        write(at("outside"), "outside", 0o644).unwrap();
        write(at("root/srv/file"), "inside", 0o644).unwrap();
        symlink("/srv", at("root/absolute")).unwrap();
        symlink("..", at("root/up")).unwrap();
        symlink(folder.path(), at("root/host")).unwrap();
        symlink("loop", at("root/loop")).unwrap();
        let root = Root::new(at("root"));

        assert_eq!(root.read("/absolute/file").as_deref(), Some("inside"));
        assert_eq!(root.entry("/absolute"), Entry::Link("/srv".to_owned()));
        assert_eq!(root.entry("/"), Entry::Directory);
        assert_eq!(root.list("/absolute"), Some(vec!["file".to_owned()]));
        for path in ["/up/outside", "/../outside", "/host/outside", "/loop/x"] {
            assert_eq!((root.entry(path), root.read(path)), (Entry::Missing, None), "{path}");
        }
    }
}
