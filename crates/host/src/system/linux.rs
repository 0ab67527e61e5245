//! The system calls that only Linux has.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::io::Errno;
use rustix::mount::UnmountFlags;

use super::{Result, failed, mounts_at_or_under};

/// How many CPUs this process may run on. As in Go, a cgroup's quota does not count.
pub fn cpus() -> usize {
    rustix::thread::sched_getaffinity(None).map_or(1, |allowed| allowed.count() as usize)
}

/// The id of the process that listens on a socket.
pub(crate) fn listener(socket: &str) -> Option<u32> {
    let peer = rustix::net::sockopt::socket_peercred(UnixStream::connect(socket).ok()?).ok()?;
    peer.pid.as_raw_nonzero().get().try_into().ok()
}

/// Unmounts `path`, with flags under the names that `unmountFlags` gives them, such as `MNT_DETACH`.
/// A path that is no longer a mount point is a success: shared mounts are listed twice and go together.
pub fn unmount(path: impl AsRef<Path>, flags: &[impl AsRef<str>]) -> Result<()> {
    let action = format!("unmount {}", path.as_ref().display());
    let flag = |name: &str| match name {
        "MNT_FORCE" => Ok(UnmountFlags::FORCE),
        "MNT_DETACH" => Ok(UnmountFlags::DETACH),
        "MNT_EXPIRE" => Ok(UnmountFlags::EXPIRE),
        "UMOUNT_NOFOLLOW" => Ok(UnmountFlags::NOFOLLOW),
        _ => Err(failed(&action)(io::Error::other(format!("{name} is not an unmount flag")))),
    };
    let flags = flags.iter().map(|name| flag(name.as_ref())).collect::<Result<UnmountFlags>>()?;
    match rustix::mount::unmount(path.as_ref(), flags) {
        Err(Errno::INVAL | Errno::NOENT) if !mounts_at_or_under(path.as_ref()).is_ok_and(|left| !left.is_empty()) => {
            Ok(())
        }
        other => other.map_err(failed(action)),
    }
}
