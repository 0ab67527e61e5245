//! A tar in zstd: `backup.json`, the node's files, the stored config, `etcd.db`, and last the digests of them all.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use kubewright_model::backup::{Contents, FORMAT, Header, KeptFile};
use kubewright_model::files::Content;
use kubewright_model::format::{FormatError, from_versioned, versioned};
use kubewright_model::{Context, Error, Result};
use kubewright_pki::Digesting;

const HEADER: &str = "backup.json";
const SNAPSHOT: &str = "etcd.db";
const SUMS: &str = "SHA256SUMS";
const FILES: &str = "files";
const CONFIGS: &str = "config/";
/// Of all but the snapshot, which alone is never held in memory.
pub const MOST_BYTES: u64 = 48 << 20;
const MOST_ENTRIES: usize = 20_000;
/// The fastest that still compresses.
const LEVEL: i32 = 1;
const BUFFER: usize = 256 << 10;

/// `snapshot` has the size that the header gives.
pub fn write<W: Write>(contents: &Contents, snapshot: Option<&mut dyn Read>, output: W) -> io::Result<W> {
    let mut encoder = zstd::Encoder::new(output, LEVEL)?;
    encoder.include_checksum(true)?;
    let (mut tar, mut sums) = (tar::Builder::new(io::BufWriter::with_capacity(BUFFER, encoder)), String::new());
    let mut add = |name: &str, (size, mode, [user, group]): (u64, u32, [u32; 2]), bytes: &mut dyn Read| {
        let (mut entry, mut bytes) = (tar::Header::new_gnu(), Digesting::new(bytes.take(size)));
        entry.set_size(size);
        entry.set_mode(mode);
        entry.set_uid(user.into());
        entry.set_gid(group.into());
        entry.set_mtime(contents.header.created.as_second().unsigned_abs());
        tar.append_data(&mut entry, name, &mut bytes)?;
        let (digest, count) = bytes.finish();
        if count != size {
            return Err(io::Error::other(format!("{name} ends early")));
        }
        Ok(format!("{}  {name}\n", digest.trim_start_matches("sha256:")))
    };
    let private = |size: usize| (size as u64, 0o600, [0, 0]);
    let header = versioned(&contents.header, FORMAT);
    sums += &add(HEADER, private(header.len()), &mut header.as_bytes())?;
    for (path, KeptFile { content, mode, owner }) in &contents.files {
        sums += &add(&format!("{FILES}{path}"), (content.0.len() as u64, *mode, *owner), &mut &content.0[..])?;
    }
    for (name, content) in &contents.configs {
        sums += &add(&format!("{CONFIGS}{name}"), private(content.0.len()), &mut &content.0[..])?;
    }
    if let Some((facts, snapshot)) = contents.header.snapshot.as_ref().zip(snapshot) {
        sums += &add(SNAPSHOT, (facts.size, 0o600, [0, 0]), snapshot)?;
    }
    add(SUMS, private(sums.len()), &mut sums.as_bytes())?;
    tar.into_inner()?.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
}

/// Reads an archive to its end, and fails unless it is whole. What went to `snapshot` is worthless until then.
pub fn read(input: impl Read, snapshot: &mut dyn Write) -> Result<Contents> {
    let mut tar = tar::Archive::new(zstd::Decoder::new(input).map_err(damaged)?);
    let mut entries = tar.entries().map_err(damaged)?;
    let (mut reading, foreign) = (Reading::default(), || Error::new("this is no backup of kubewright's"));
    let first =
        entries.next().and_then(Result::ok).filter(|it| *it.path_bytes() == *HEADER.as_bytes()).ok_or_else(foreign)?;
    reading.take(first, snapshot)?;
    for entry in entries {
        reading.take(entry.map_err(damaged)?, snapshot)?;
    }
    // The checksums of zstd and age come after tar's end.
    io::copy(&mut tar.into_inner().take(MOST_BYTES), &mut io::sink()).map_err(damaged)?;
    reading.finish()
}

#[derive(Default)]
struct Reading {
    contents: Contents,
    digests: BTreeMap<String, String>,
    sums: Option<Vec<u8>>,
    size: u64,
}

impl Reading {
    fn take(&mut self, entry: tar::Entry<'_, impl Read>, snapshot: &mut dyn Write) -> Result<()> {
        let (name, own) = (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.header().clone());
        let is_plain = name.split('/').all(|part| !matches!(part, "" | "." | "..")) && !name.contains(char::is_control);
        if !is_plain || !own.entry_type().is_file() {
            return Err(Error::new(format!("the backup has the entry {name:?}, which is a link or leads out of it")));
        }
        let (size, mut bytes, mut entry) = (entry.size(), Vec::new(), Digesting::new(entry));
        if name == SNAPSHOT {
            if self.contents.header.snapshot.as_ref().map(|facts| facts.size) != Some(size) {
                return Err(altered(SNAPSHOT));
            }
            let mut buffer = vec![0; BUFFER];
            while let count @ 1.. = entry.read(&mut buffer).map_err(damaged)? {
                snapshot.write_all(buffer.get(..count).unwrap_or_default()).context("cannot unpack the snapshot")?;
            }
        } else {
            self.size = self.size.saturating_add(size);
            if self.size > 2 * MOST_BYTES || self.digests.len() > MOST_ENTRIES {
                return Err(Error::new("the backup's files are more, or larger, than kubewright ever writes"));
            }
            entry.read_to_end(&mut bytes).map_err(damaged)?;
        }
        let (digest, count) = entry.finish();
        if count != size {
            return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
        }
        match name.as_str() {
            SUMS => {
                return {
                    self.sums = Some(bytes);
                    Ok(())
                };
            }
            SNAPSHOT => {}
            HEADER => self.contents.header = header(&bytes)?,
            _ => self.keep(&name, Content(bytes), &own).map_err(|_| altered(&name))?,
        }
        self.digests.insert(name.clone(), digest).map_or(Ok(()), |_| Err(altered(&name)))
    }

    fn keep(&mut self, name: &str, content: Content, own: &tar::Header) -> io::Result<()> {
        if let Some(path) = name.strip_prefix(FILES).filter(|path| path.starts_with('/')) {
            let owner = [own.uid()?, own.gid()?].map(|id| u32::try_from(id).unwrap_or_default());
            self.contents.files.insert(path.to_owned(), KeptFile { content, mode: own.mode()? & 0o777, owner });
        } else {
            self.contents
                .configs
                .insert(name.strip_prefix(CONFIGS).ok_or(io::ErrorKind::InvalidData)?.to_owned(), content);
        }
        Ok(())
    }

    fn finish(self) -> Result<Contents> {
        let sums = self.sums.ok_or_else(|| damaged(io::ErrorKind::UnexpectedEof.into()))?;
        let sums = String::from_utf8_lossy(&sums);
        let pairs = sums.lines().filter_map(|line| line.split_once("  "));
        let listed: BTreeMap<_, _> = pairs.map(|(sum, name)| (name.to_owned(), format!("sha256:{sum}"))).collect();
        let expected = self.contents.header.snapshot.is_some().then(|| SNAPSHOT.to_owned());
        let mut names = listed.keys().chain(self.digests.keys()).chain(&expected);
        match names.find(|name| listed.get(*name).is_none_or(|sum| Some(sum) != self.digests.get(*name))) {
            Some(name) => Err(altered(name)),
            None => Ok(self.contents),
        }
    }
}

fn header(text: &[u8]) -> Result<Header> {
    from_versioned("the backup", text, FORMAT).map_err(|error| match error {
        FormatError::Unknown { .. } => error.into(),
        _ => altered(HEADER),
    })
}

fn damaged(cause: io::Error) -> Error {
    Error::new(format!("the backup is cut short or damaged: {cause}"))
}

fn altered(name: &str) -> Error {
    Error::new(format!("the backup has been altered: {name} is not as it was written"))
}
