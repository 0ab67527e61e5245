//! Reading gce.conf and the other small files that the flags name.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use kubewright_gce_conf::{GceConf, MAX_FILE_BYTES};

use crate::log;

/// Returns the file's text and settings, and warns of every key that has no effect.
pub fn load(path: &Path) -> Result<(String, GceConf)> {
    let text = read_text(path)?;
    let conf = GceConf::parse(&text).with_context(|| format!("{} is not a valid gce.conf", path.display()))?;
    for dropped in &conf.dropped {
        log::warning(format_args!("{}:{}: {dropped}", path.display(), dropped.name.line));
    }
    Ok((text, conf))
}

/// Reads a regular file of bounded size, so that a FIFO or a device cannot hang the process.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || {
        ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= MAX_FILE_BYTES, "it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        String::from_utf8(bytes).ok().context("it is not UTF-8 text")
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
