//! This machine's disk, as the planner and the checks see it.

mod root;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use kubewright_host::disk;
use kubewright_model::files::{Content, Files, Status};
use kubewright_model::{Context, Result, places};
use kubewright_render::{Disk, Entry};

pub use root::Root;

/// The disk of the machine that this program runs on.
#[derive(Debug, Clone, Copy)]
pub struct ThisDisk;

impl Disk for ThisDisk {
    fn entry(&self, path: &str) -> Entry {
        Root::new("/").entry(path)
    }

    fn read(&self, path: &str) -> Option<String> {
        Root::new("/").read(path)
    }

    fn obstacle(&self, path: &str) -> Option<String> {
        Root::new("/").obstacle(path)
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        Root::new("/").list(folder)
    }
}

impl Files for ThisDisk {
    fn content(&self, path: &str) -> Result<Option<Content>> {
        // The journal holds two versions of each file, so it may be larger than any of them.
        let limit = disk::MAX_FILE_SIZE * if path.starts_with(places::JOURNAL) { 16 } else { 1 };
        match disk::read_at_most(path, limit) {
            Err(error) if error.is_not_found() => Ok(None),
            read => Ok(Some(Content(read?))),
        }
    }

    fn status(&self, path: &str) -> Result<Option<Status>> {
        let Some(mode) = disk::mode(path)? else { return Ok(None) };
        let look = || -> std::io::Result<_> {
            let (file, link) = (fs::metadata(path)?, fs::symlink_metadata(path)?);
            let is_roots = file.uid() == 0 && link.uid() == 0;
            Ok(Status { mode, is_folder: file.is_dir(), is_roots, modified: file.modified()? })
        };
        look().map(Some).context(format!("cannot look at {path}"))
    }

    fn exists(&self, path: &str) -> bool {
        disk::exists(path)
    }

    fn children(&self, folder: &str) -> Result<Vec<String>> {
        Ok(disk::list(folder)?.into_iter().filter_map(|path| path.into_os_string().into_string().ok()).collect())
    }

    fn change_time(&self, path: &str) -> Option<SystemTime> {
        let ctime = |file: fs::Metadata| {
            let since = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
            SystemTime::UNIX_EPOCH.checked_add(since)
        };
        let links = Path::new(path).ancestors().filter_map(|part| part.symlink_metadata().ok());
        links.filter(fs::Metadata::is_symlink).chain([fs::metadata(path).ok()?]).filter_map(ctime).max()
    }

    fn absolute(&self, path: &str) -> String {
        std::path::absolute(path).map(|path| path.display().to_string()).unwrap_or_default()
    }
}
