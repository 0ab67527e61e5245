//! The tar files of `docker save`, `ctr images export` and `skopeo copy`, read in place.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tar::{Entry, EntryType};

use crate::Error;
use crate::layer::{self, Leash};
use crate::limits::{self, Tally, open_file};
use crate::manifest::{Descriptor, Manifest, Store, decode};
use crate::reference::Reference;

const WHAT: &str = "the archive";
const NAME_ANNOTATIONS: [&str; 2] = ["io.containerd.image.name", "org.opencontainers.image.ref.name"];
/// A compressed archive can only be read from its start, so small members are kept, up to a total.
const KEPT_MEMBER_BYTES: u64 = 256 << 10;
const KEPT_TOTAL_BYTES: u64 = 32 << 20;
const MAX_LINKS: usize = 8;

enum Member {
    At {
        offset: u64,
        size: u64,
    },
    Kept(Vec<u8>),
    /// `docker save` stores a layer that two images share only once.
    Link(String),
}

/// One entry of a docker archive's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<String>>,
}

pub(crate) struct Archive {
    path: PathBuf,
    is_compressed: bool,
    members: HashMap<String, Member>,
    /// From `index.json`.
    indexed: Vec<Descriptor>,
    /// From `manifest.json`, by the name of the config.
    saved: Vec<Saved>,
}

impl Archive {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let (stream, is_compressed) = layer::decompress(open_file(path)?, WHAT)?;
        let (leash, mut listing) = (Leash::new(), Listing::default());
        if is_compressed {
            listing.room = KEPT_TOTAL_BYTES;
            leash
                .walk(leash.archive(stream).entries(), WHAT, limits::COMPRESSED_ARCHIVE_BYTES, |it| listing.add(it))?;
        } else {
            leash.walk(leash.archive(open_file(path)?).entries_with_seek(), WHAT, u64::MAX, |it| listing.add(it))?;
        }
        let members = listing.members;
        let mut archive = Self { path: path.into(), is_compressed, members, indexed: Vec::new(), saved: Vec::new() };
        match (archive.document::<Manifest>("index.json")?, archive.document("manifest.json")?) {
            (None, None) => {
                let why = "it holds neither manifest.json nor index.json, so it is not a docker or OCI archive";
                return Err(Error::Unreadable(why.into()));
            }
            (index, saved) => {
                archive.indexed = index.and_then(|index| index.manifests).unwrap_or_default();
                archive.saved = saved.unwrap_or_default();
            }
        }
        Ok(archive)
    }

    fn document<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        self.member(name)?.map(|reader| decode(reader, name)).transpose()
    }

    fn member(&self, id: &str) -> Result<Option<Box<dyn Read + '_>>, Error> {
        let by_digest = || self.members.get(&format!("blobs/{}", id.replacen(':', "/", 1)));
        let mut member = self.members.get(&layer::clean(id).join("/")).or_else(by_digest);
        for _ in 0..MAX_LINKS {
            match member {
                None => break,
                Some(Member::Link(target)) => member = self.members.get(target),
                Some(Member::Kept(bytes)) => return Ok(Some(Box::new(bytes.as_slice()))),
                Some(&Member::At { offset, size }) => return Ok(Some(Box::new(self.read_from(offset)?.take(size)))),
            }
        }
        Ok(None)
    }

    fn read_from(&self, offset: u64) -> Result<Box<dyn Read>, Error> {
        let fault = |error: io::Error| Error::unreadable(WHAT, &error);
        let mut file = open_file(&self.path)?;
        if !self.is_compressed {
            file.seek(SeekFrom::Start(offset)).map_err(fault)?;
            return Ok(Box::new(file));
        }
        let (mut stream, _) = layer::decompress(file, WHAT)?;
        io::copy(&mut stream.by_ref().take(offset), &mut io::sink()).map_err(fault)?;
        Ok(stream)
    }
}

impl Store for Archive {
    /// An index of all that goes by the name, since each platform may have an entry of its own.
    fn root(&self, image: &Reference) -> Result<Manifest, Error> {
        let is_named = |name: &String| {
            name.parse::<Reference>().is_ok_and(|name| {
                let same_version = name.version() == image.version() || (name.tag.is_some() && name.tag == image.tag);
                same_version && (&name.registry, &name.repository) == (&image.registry, &image.repository)
            })
        };
        let is_indexed = |entry: &&Descriptor| match &image.digest {
            Some(digest) => entry.id == *digest,
            None => NAME_ANNOTATIONS.iter().filter_map(|key| entry.annotations.as_ref()?.get(*key)).any(is_named),
        };
        let mut entries: Vec<_> = self.indexed.iter().filter(is_indexed).cloned().collect();
        if entries.is_empty() {
            if image.digest.is_some() && self.indexed.is_empty() {
                return Err(Error::Unreadable("a docker archive does not record digests: use an OCI archive".into()));
            }
            let by_tag = self.saved.iter().filter(|saved| saved.repo_tags.iter().flatten().any(is_named));
            entries.extend(by_tag.filter(|_| image.digest.is_none()).map(|saved| member_named(&saved.config)));
        }
        Ok(Manifest { manifests: Some(entries), ..Manifest::default() })
    }

    fn manifest(&self, _: &Reference, id: &str) -> Result<Manifest, Error> {
        let Some(saved) = self.saved.iter().find(|saved| saved.config == id) else {
            return decode(self.member(id)?.ok_or(Error::Absent)?, "the image's manifest");
        };
        let layers = saved.layers.iter().flatten().map(|name| member_named(name)).collect();
        Ok(Manifest { manifests: None, config: Some(member_named(id)), layers: Some(layers) })
    }

    fn blob(&self, _: &Reference, id: &str) -> Result<Box<dyn Read + '_>, Error> {
        self.member(id)?.ok_or_else(|| Error::Unreadable(format!("the archive lists it, but lacks its part {id:?}")))
    }
}

#[derive(Default)]
struct Listing {
    members: HashMap<String, Member>,
    tally: Tally,
    /// How many more bytes may be kept.
    room: u64,
}

impl Listing {
    fn add<R: Read>(&mut self, entry: &mut Entry<'_, R>) -> Result<(), Error> {
        let (name, target) = layer::names(entry);
        self.tally.add(2 * name.len() + target.len())?;
        let link = |path: &str| Member::Link(layer::clean(path).join("/"));
        let size = entry.size();
        let member = match entry.header().entry_type() {
            EntryType::Link => link(&target),
            EntryType::Symlink => link(&format!("{name}/../{target}")),
            EntryType::Regular if size <= KEPT_MEMBER_BYTES.min(self.room) => {
                self.room -= size;
                Member::Kept(limits::read_document(entry, WHAT)?)
            }
            EntryType::Regular => Member::At { offset: entry.raw_file_position(), size },
            _ => return Ok(()),
        };
        self.members.insert(name, member);
        Ok(())
    }
}

fn member_named(name: &str) -> Descriptor {
    Descriptor { id: name.into(), ..Descriptor::default() }
}
