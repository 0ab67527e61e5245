//! Programs and images that the operator sends.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kubewright_catalog::Version;
use kubewright_host::{disk, system};
use kubewright_model::places::SUPPLIES;
use kubewright_model::{Context, Result};
use kubewright_pki::copy_with_digest;
use kubewright_render::paths;

/// The second is for systems whose `/usr` is read-only.
const HOMES: [&str; 2] = ["/usr/local/bin", "/opt/bin"];

/// Keeps the file only if it is whole.
pub(crate) fn receive(version: &Version, name: &str, digest: &str, bytes: &mut dyn Read) -> Result<()> {
    disk::create_folder(SUPPLIES, 0o700)?;
    let damaged =
        || io::Error::new(io::ErrorKind::InvalidData, "it did not arrive with the digest that it was sent with");
    let mut fill = |file: &mut File| if copy_with_digest(bytes, file)? == digest { Ok(()) } else { Err(damaged()) };
    let path = path(version, name);
    if !is_archive(&path) {
        return Ok(disk::write_with(path, 0o700, fill)?);
    }
    // Images are sent anew by each run and deleted once loaded, so they need not wait for the disk.
    path.parent().map(|folder| disk::create_folder(folder, 0o700)).transpose()?;
    let part = path.with_added_extension("part");
    let written = File::create(&part).and_then(|mut file| fill(&mut file)).and_then(|()| std::fs::rename(&part, &path));
    written.inspect_err(|_| drop(disk::remove(&part))).context(format!("cannot write {}", path.display()))
}

pub(super) fn is_archive(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "tar")
}

/// No name leads out of the version's folder.
pub(super) fn path(version: &Version, name: &str) -> PathBuf {
    format!("{SUPPLIES}/{version}{}", paths::join("/", name)).into()
}

pub(super) fn clear() -> Result<()> {
    Ok(disk::remove_tree(SUPPLIES).map(drop)?)
}

/// Puts a copy of a program at `target` in one step. A link there is replaced, and what it leads to stays.
pub(super) fn place(program: &Path, target: &Path) -> Result<()> {
    let hidden = target.with_file_name(format!(".kubewright-new-{}", paths::file_name(&target.to_string_lossy())));
    disk::write_with(&hidden, 0o755, |copy| io::copy(&mut File::open(program)?, copy))?;
    Ok(disk::rename(hidden, target)?)
}

/// Where programs that no package brings go.
pub(super) fn home() -> &'static Path {
    Path::new(if system::is_writable(HOMES[0]) { HOMES[0] } else { HOMES[1] })
}

/// Keeps the running program under this name, and gives its path.
pub(crate) fn install_self(name: &str) -> Result<String> {
    let target = home().join(paths::file_name(name));
    place(Path::new("/proc/self/exe"), &target)?;
    target.into_os_string().into_string().ok().context("its path is no text")
}
