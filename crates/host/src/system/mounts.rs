//! The mount table.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Result, failed};

/// The mount points below `folder`, in an order in which they can be unmounted. The folder's own is left out.
pub fn mounts_under(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let mut mounts = mounts_at_or_under(folder.as_ref()).map_err(failed("read the mount table"))?;
    let own = real(folder.as_ref());
    mounts.retain(|mount| *mount != own);
    Ok(mounts)
}

/// Whether what is written to `folder`, which need not be there yet, goes to another machine.
pub fn is_on_network(folder: &Path) -> bool {
    let table = fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    let nearest = real(folder.ancestors().find(|it| it.exists()).unwrap_or(Path::new(".")));
    let mounts = table.lines().filter_map(|line| line.split(' ').nth(1).zip(line.split(' ').nth(2)));
    let holding =
        mounts.map(|(point, kind)| (unescape(point.as_bytes()), kind)).filter(|(point, _)| nearest.starts_with(point));
    let kind = holding.max_by_key(|(point, _)| point.components().count()).map_or("", |(_, kind)| kind);
    ["nfs", "cifs", "smb", "ceph", "fuse.", "lustre", "afs", "9p"].iter().any(|start| kind.starts_with(start))
}

pub fn is_same_disk(one: impl AsRef<Path>, other: impl AsRef<Path>) -> bool {
    let device = |path: &Path| fs::metadata(path).ok().map(|it| std::os::unix::fs::MetadataExt::dev(&it));
    device(one.as_ref()).is_some_and(|own| Some(own) == device(other.as_ref()))
}

pub(crate) fn mounts_at_or_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(select(&fs::read("/proc/self/mounts")?, &real(folder)))
}

/// The folder at which this process sees what another has for its root.
pub(crate) fn root_of(process: u32) -> Option<PathBuf> {
    let table = |name: &str| {
        let text = fs::read_to_string(format!("/proc/{name}/mountinfo")).unwrap_or_default();
        let mount = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, _, device, part, point, ..] => {
                Some((device.to_owned(), unescape(part.as_bytes()), unescape(point.as_bytes())))
            }
            _ => None,
        };
        Vec::from_iter(text.lines().filter_map(mount))
    };
    let (device, root, _) = table(&process.to_string()).into_iter().rfind(|(.., point)| point == Path::new("/"))?;
    let place = |(own, part, point): (String, PathBuf, PathBuf)| {
        Some(point.join(root.strip_prefix(part).ok().filter(|_| own == device)?))
    };
    // Until the runtime has moved it into its container, the process has the node's own root.
    table("self").into_iter().filter_map(place).find(|place| place != Path::new("/"))
}

fn real(folder: &Path) -> PathBuf {
    fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned())
}

fn select(table: &[u8], folder: &Path) -> Vec<PathBuf> {
    let points = table.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b' ').nth(1));
    points.map(unescape).filter(|point| point.starts_with(folder)).rev().collect()
}

/// The kernel writes white space and backslashes as `\040` and the like.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                (((a - b'0') << 6) | ((b - b'0') << 3) | (c - b'0'), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return OsString::from_vec(bytes).into(),
        };
        bytes.push(byte);
        field = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_mounts_come_first_and_siblings_are_left_out() {
        let table = b"a /k/pods tmpfs rw\nb /k2/x ext4 rw\nc /k/pods/my\\040volume nfs rw\n";
        assert_eq!(select(table, Path::new("/k")), [Path::new("/k/pods/my volume"), Path::new("/k/pods")]);
    }
}
