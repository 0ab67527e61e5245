//! Writes a repaired text back.

use std::fs::OpenOptions;
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use kubewright_finding::Source;

pub(super) fn to_stdout(source: &Source) -> Result<()> {
    Ok(std::io::stdout().write_all(&encode(source)?)?)
}

/// Writes into the file itself, since a new file in its place would lose its hard links, its owner, its ACL and its
/// other attributes. It says whether it wrote: another name of the same file may have been repaired already.
pub(super) fn in_place(path: &Path, old: &Source, new: &Source) -> Result<bool> {
    let (old, new) = (encode(old)?, encode(new)?);
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "it is not a regular file; to repair a stream, pipe it to `kubewright check --fix -`");
    ensure!(!metadata.permissions().readonly(), "it is read-only");
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let mut present = Vec::new();
    (&file).take(old.len().max(new.len()) as u64 + 1).read_to_end(&mut present)?;
    if present == new {
        return Ok(false);
    }
    ensure!(present == old, "it has changed since it was read; run the command again");
    let write = |bytes: &[u8]| {
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()
    };
    // The file grows first, by blank lines, so that a full disk shows before any of it is changed.
    let room = vec![b'\n'; new.len().saturating_sub(old.len())];
    let written = file.write_all_at(&room, old.len() as u64).and_then(|()| write(&new));
    Ok(written.inspect_err(|_| drop(write(&old))).map(|()| true)?)
}

/// The bytes of a text, in the encoding that it came in.
fn encode(source: &Source) -> Result<Vec<u8>> {
    source.encoding().encode(source.text()).context("it holds bytes that are not text; save it as UTF-8 first")
}
