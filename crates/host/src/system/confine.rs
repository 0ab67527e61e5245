//! The system calls behind a sandbox. They are for a process with a mount namespace of its own.

use std::ffi::CString;
use std::io;
use std::path::Path;

use rustix::mount::{self, MountFlags};
use rustix::process::{Gid, Uid};
use rustix::thread::{self, CapabilitySet};

/// Those of a container's usual ones that a control plane has a use for.
const KEPT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Mounts a new file system, such as a `tmpfs`.
pub fn mount_new(kind: &str, at: &Path, options: &str) -> io::Result<()> {
    Ok(mount::mount(kind, at, kind, MountFlags::NOSUID, CString::new(options)?.as_c_str())?)
}

/// What is mounted below `source` stays behind.
pub fn bind(source: &Path, at: &Path) -> io::Result<()> {
    Ok(mount::mount_bind(source, at)?)
}

pub fn make_read_only(at: &Path) -> io::Result<()> {
    Ok(mount::mount_remount(at, MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID, "")?)
}

/// Confines this thread, and so the program that it is about to become. The first of `groups` is its own.
pub fn enter(root: &Path, user: u32, groups: &[u32]) -> io::Result<()> {
    std::os::unix::fs::chroot(root).and_then(|()| std::env::set_current_dir("/"))?;
    for capability in CapabilitySet::all().difference(KEPT).iter_names() {
        // An older kernel does not know them all.
        let _ = thread::remove_capability_from_bounding_set(capability.1);
    }
    let groups: Vec<_> = groups.iter().map(|id| Gid::from_raw_unchecked(*id)).collect();
    thread::set_thread_groups(&groups)?;
    thread::set_thread_gid(groups.first().copied().unwrap_or(Gid::ROOT))?;
    Ok(thread::set_thread_uid(Uid::from_raw_unchecked(user))?)
}
