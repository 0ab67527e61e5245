//! The machine's TCP sockets, and whose they are.

use std::collections::HashSet;
use std::fs;
use std::net::{IpAddr, SocketAddr};

const ESTABLISHED: &str = "01";
const LISTEN: &str = "0A";

struct Socket {
    inode: u64,
    local: SocketAddr,
    remote: SocketAddr,
}

/// Where all programs listen, but for these processes.
pub fn listeners_besides(processes: &[u32]) -> Vec<SocketAddr> {
    let theirs = inodes(processes);
    sockets(LISTEN).into_iter().filter(|it| !theirs.contains(&it.inode)).map(|it| it.local).collect()
}

/// The connections that a process has open to any of these ports, each by a number of its own.
pub fn connections(process: u32, ports: &[u16]) -> HashSet<u64> {
    let to_ports = sockets(ESTABLISHED).into_iter().filter(|it| ports.contains(&it.remote.port()));
    &to_ports.map(|it| it.inode).collect() & &inodes(&[process])
}

/// The numbers of all sockets that these processes have open.
pub fn inodes(processes: &[u32]) -> HashSet<u64> {
    let files = processes.iter().filter_map(|id| fs::read_dir(format!("/proc/{id}/fd")).ok()).flatten();
    let targets = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
    targets.filter_map(|it| it.to_str()?.strip_prefix("socket:[")?.trim_end_matches(']').parse().ok()).collect()
}

fn sockets(wanted: &str) -> Vec<Socket> {
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default());
    let socket = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, remote, state, _, _, _, _, _, inode, ..] if state == wanted => {
            Some(Socket { inode: inode.parse().ok()?, local: address(local)?, remote: address(remote)? })
        }
        _ => None,
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(socket).collect()
}

/// The kernel prints an address as words of 32 bits, each in the processor's own order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |digits: &[u8]| Some(u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?.to_ne_bytes());
    let bytes = host.as_bytes().chunks(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let host = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(SocketAddr::new(host.ok()?, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn a_port_is_listed_unless_its_process_is_left_out() {
    let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    assert!(listeners_besides(&[]).contains(&socket.local_addr().unwrap()));
    assert!(!listeners_besides(&[std::process::id()]).contains(&socket.local_addr().unwrap()));
}
