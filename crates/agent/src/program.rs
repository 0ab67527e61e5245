//! This program under a name by which systemd or the container runtime can start it.

use std::path::PathBuf;
use std::time::Duration;

use kubewright_host::{disk, system};
use kubewright_model::{Context, Result};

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
    disk::write_with(copy, 0o700, |file| std::io::copy(&mut std::fs::File::open("/proc/self/exe")?, file))?;
    let runs = system::run(copy, &["--version"], Duration::from_secs(30)).and_then(system::Output::checked);
    runs.context("a copy of this program does not run from /var/lib; install it in /usr/local/bin")?;
    Ok(copy.to_owned())
}
