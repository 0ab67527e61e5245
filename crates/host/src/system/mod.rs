//! The machine itself: its name, size, addresses, mounts and programs.

mod addresses;
#[cfg_attr(not(target_os = "linux"), path = "not_confined.rs")]
pub mod confine;
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod linux;
mod mounts;
mod program;
pub mod sockets;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::time::Duration;

pub use addresses::{addresses, default_address};
pub(crate) use linux::listener;
pub use linux::{cpus, unmount};
pub use mounts::{is_on_network, is_same_disk, mounts_under};
pub(crate) use mounts::{mounts_at_or_under, root_of};
pub use program::{Output, find_program, run};

use crate::poll::Interrupted;

/// The result of a question to the machine.
pub type Result<T> = std::result::Result<T, Error>;

/// Why the machine gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A system call failed.
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    /// The program is not on `PATH`.
    #[error("{0} is not installed, or not on PATH")]
    NoProgram(String),
    /// The program was killed for taking too long.
    #[error("{program} did not finish within {timeout:?}")]
    TimedOut { program: String, timeout: Duration },
    /// The program ended with a failure, and `message` is what it said.
    #[error("{program} failed: {message}")]
    Failed { program: String, message: String },
    /// The user interrupted, and the program was killed.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

fn failed<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> Error {
    move |cause| Error::Io { action: action.into(), cause: cause.into() }
}

fn read_proc(path: &str) -> Result<String> {
    std::fs::read_to_string(path).map_err(failed(format!("read {path}")))
}

/// The host name in lower case, which is the default node name.
pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().trim().to_lowercase()
}

/// The machine's architecture as `uname -m` gives it, such as `x86_64`.
pub fn architecture() -> String {
    rustix::system::uname().machine().to_string_lossy().into_owned()
}

/// The kernel's release, such as `6.1.0-18-amd64`.
pub fn kernel_release() -> String {
    rustix::system::uname().release().to_string_lossy().into_owned()
}

/// The effective user id.
pub fn uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Whether this user can make files in a folder.
pub fn is_writable(folder: &str) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

/// The machine's memory, in bytes.
pub fn memory() -> Result<u64> {
    memory_figure("MemTotal:")
}

/// What programs could take of it without swapping.
pub fn available_memory() -> Result<u64> {
    memory_figure("MemAvailable:")
}

/// The bytes of a file system.
#[derive(Debug, Clone, Copy)]
pub struct Space {
    pub used: u64,
    pub free: u64,
}

/// That of the file system which holds `path`.
pub fn space(path: impl AsRef<std::path::Path>) -> Result<Space> {
    let it = rustix::fs::statvfs(path.as_ref()).map_err(failed(format!("look at {}", path.as_ref().display())))?;
    Ok(Space { used: it.f_blocks.saturating_sub(it.f_bfree) * it.f_frsize, free: it.f_bavail * it.f_frsize })
}

fn memory_figure(name: &str) -> Result<u64> {
    let text = read_proc("/proc/meminfo")?;
    let kibibytes = field(&text, name).and_then(|value| value.parse::<u64>().ok());
    Ok(kibibytes.ok_or(io::ErrorKind::InvalidData).map_err(failed("read /proc/meminfo"))? * 1024)
}

pub(crate) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()
}

/// Whether any swap device or file is in use.
pub fn swap_is_on() -> bool {
    read_proc("/proc/swaps").is_ok_and(|table| table.lines().count() > 1)
}

/// A kernel setting, named like `net/ipv4/ip_forward`, if this kernel has it.
pub fn sysctl(name: &str) -> Option<String> {
    Some(read_proc(&format!("/proc/sys/{name}")).ok()?.trim().to_owned())
}

/// The words with which a process was started, its program's name first.
pub fn command_line(pid: u32) -> Result<Vec<String>> {
    Ok(read_proc(&format!("/proc/{pid}/cmdline"))?.split_terminator('\0').map(str::to_owned).collect())
}

/// Whether something listens on a TCP port, at any address.
pub fn port_in_use(port: u16) -> bool {
    port_in_use_at(Ipv4Addr::UNSPECIFIED.into(), port)
}

/// Whether a Go program would find a TCP port taken at `address`. To Go, either wildcard stands for both families.
pub fn port_in_use_at(address: IpAddr, port: u16) -> bool {
    let taken =
        |address| TcpListener::bind((address, port)).is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse);
    if address.is_unspecified() {
        taken(Ipv4Addr::UNSPECIFIED.into()) || taken(Ipv6Addr::UNSPECIFIED.into())
    } else {
        taken(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_on_loopback_is_in_use() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        assert!(port_in_use(port));
        let taken = ["127.0.0.1", "::", "127.0.0.2"].map(|address| port_in_use_at(address.parse().unwrap(), port));
        assert_eq!(taken, [true, true, false]);
    }
}
