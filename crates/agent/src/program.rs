//! This program under a name by which systemd or the container runtime can start it.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use kubewright_host::{disk, system};
use kubewright_model::{Context, Result};
use kubewright_render::paths;

/// A program here is there after a boot too, and only root can replace it.
const INSTALLED: [&str; 2] = ["/usr", "/opt/bin"];

/// Its path where it is installed, or else `copy`, which it writes.
pub fn lasting(copy: &str) -> Result<String> {
    let is_installed = |path: &PathBuf| INSTALLED.iter().any(|folder| path.starts_with(folder)) && path.is_file();
    let is_one_word = |path: &String| path.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it));
    let own =
        std::env::current_exe().ok().filter(is_installed).and_then(|path| path.into_os_string().into_string().ok());
    if let Some(path) = own.filter(is_one_word) {
        return Ok(path);
    }
    remove_unfinished_copies(paths::parent(copy))?;
    disk::write_with(copy, 0o700, |file| std::io::copy(&mut std::fs::File::open("/proc/self/exe")?, file))?;
    let runs = system::run(copy, &["--version"], Duration::from_secs(30)).and_then(system::Output::checked);
    runs.context("a copy of this program does not run from /var/lib; install it in /usr/local/bin")?;
    Ok(copy.to_owned())
}

/// Of the writes that were killed, only those of a program are executable.
fn remove_unfinished_copies(folder: String) -> Result<()> {
    let is_copy = |path: &PathBuf| {
        disk::is_temporary(paths::file_name(&path.to_string_lossy()))
            && path.metadata().is_ok_and(|file| file.mode() & 0o100 != 0)
    };
    Ok(disk::list(folder)?.into_iter().filter(is_copy).try_for_each(|path| disk::remove(path).map(drop))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_was_cut_short_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let files = [(".kubewright-a.tmp", 0o700), (".kubewright-b.tmp", 0o600), ("upkeep", 0o700)];
        files.iter().for_each(|(name, mode)| disk::write(folder.path().join(name), b"", *mode).unwrap());
        remove_unfinished_copies(folder.path().display().to_string()).unwrap();
        assert_eq!(files.map(|(name, _)| folder.path().join(name).exists()), [false, true, true]);
    }
}
