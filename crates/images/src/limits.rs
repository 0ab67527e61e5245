//! The most that is read. Each is far above what Kubernetes' own images need.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::Error;

/// A manifest, an index, an image's config, a token reply or a Docker config.
pub const DOCUMENT_BYTES: u64 = 4 << 20;
/// One layer, after decompression.
pub const LAYER_BYTES: u64 = 4 << 30;
/// A compressed archive, after decompression. A plain one is read by seeking, and may have any size.
pub const COMPRESSED_ARCHIVE_BYTES: u64 = 32 << 30;
/// The headers of one tar entry, which the tar reader holds in memory.
pub const HEADER_BYTES: u64 = 1 << 20;
/// The layers of an image. Runtimes stop at about 127.
pub const LAYERS: usize = 256;
/// The entries of an archive, or of all layers of an image.
pub const ENTRIES: usize = 1_000_000;
/// The names and link targets of those entries, together.
pub const NAME_BYTES: usize = 64 << 20;
/// The manifests that are read to find one platform's image. It also ends a loop of indexes.
pub const MANIFESTS: usize = 32;

/// Opens a regular file. Opening a FIFO would wait for ever.
pub(crate) fn open_file(path: &Path) -> Result<File, Error> {
    let open = || match fs::metadata(path)?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("it is not a regular file")),
    };
    open().map_err(|error| Error::unreadable(&path.display().to_string(), &error))
}

/// Reads all of a small document.
pub(crate) fn read_document(reader: impl Read, what: &str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    reader.take(DOCUMENT_BYTES + 1).read_to_end(&mut bytes).map_err(|error| Error::unreadable(what, &error))?;
    if bytes.len() as u64 > DOCUMENT_BYTES {
        return Err(Error::Limit(format!("{what} is larger than the limit of {} MiB", DOCUMENT_BYTES >> 20)));
    }
    Ok(bytes)
}

/// Counts what is kept in memory about entries.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    entries: usize,
    name_bytes: usize,
}

impl Tally {
    pub(crate) fn add(&mut self, name_bytes: usize) -> Result<(), Error> {
        self.entries += 1;
        self.name_bytes += name_bytes;
        if self.entries > ENTRIES {
            return Err(Error::Limit(format!("it has more than the limit of {ENTRIES} files")));
        }
        if self.name_bytes > NAME_BYTES {
            return Err(Error::Limit(format!("its file names take more than the limit of {} MiB", NAME_BYTES >> 20)));
        }
        Ok(())
    }
}
