//! Writes a repaired file back.

use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use kubewright_finding::Source;

/// The bytes of a repaired text, in the encoding that it came in.
pub(super) fn encode(source: &Source) -> Result<Vec<u8>> {
    source.encoding().encode(source.text()).context("it holds bytes that are not text; save it as UTF-8 first")
}

/// Replaces the file in one step. It keeps its owner and mode, and a link to it stays a link.
pub(super) fn replace(path: &Path, source: &Source) -> Result<()> {
    let path = path.canonicalize()?;
    let old = path.metadata()?;
    ensure!(old.is_file() && !old.permissions().readonly(), "it is not a writable file");
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(&encode(source)?)?;
    // Only root may give a file away. For anyone else it becomes their own, as it does in an editor.
    let _ = fchown(&new, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&new, None, Some(old.gid())));
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
}
