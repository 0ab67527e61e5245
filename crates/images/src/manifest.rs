//! From a name to one platform's image, through any indexes.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io::Read;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::reference::Reference;
use crate::{Error, Platform, limits};

/// What a runtime sets where the image does not.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A place that holds images.
pub(crate) trait Store: Send + Sync {
    /// The manifest or the index that goes by this name.
    fn root(&self, image: &Reference) -> Result<Manifest, Error>;
    /// A manifest that an index lists.
    fn manifest(&self, image: &Reference, id: &str) -> Result<Manifest, Error>;
    /// A config or a layer.
    fn blob(&self, image: &Reference, id: &str) -> Result<Box<dyn Read + '_>, Error>;
}

/// An index or an image's manifest, in Docker's or OCI's form.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Manifest {
    pub manifests: Option<Vec<Descriptor>>,
    pub config: Option<Descriptor>,
    pub layers: Option<Vec<Descriptor>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Descriptor {
    /// A digest, or in a docker archive the name of a member.
    #[serde(rename = "digest")]
    pub id: String,
    pub platform: Option<Platform>,
    pub annotations: Option<HashMap<String, String>>,
}

#[derive(Deserialize)]
struct Config {
    #[serde(flatten)]
    platform: Platform,
    config: Option<Process>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Process {
    env: Option<Vec<String>>,
    working_dir: Option<String>,
}

/// One platform's image.
#[derive(Clone, Debug)]
pub(crate) struct Image {
    /// Lowest first.
    pub layers: Vec<String>,
    pub path: String,
    pub working_dir: String,
}

/// Finds the image that a node of `platform` would pull.
pub(crate) fn resolve(store: &dyn Store, name: &Reference, platform: &Platform) -> Result<Image, Error> {
    let mut others = BTreeSet::new();
    let mut waiting = VecDeque::from([None::<String>]);
    for _ in 0..=limits::MANIFESTS {
        let manifest = match waiting.pop_front() {
            None if others.is_empty() => return Err(Error::Absent),
            None => return Err(Error::OtherPlatforms(others.into_iter().collect())),
            Some(None) => store.root(name)?,
            Some(Some(id)) => match store.manifest(name, &id) {
                // A copy of some platforms keeps the whole index.
                Err(Error::Absent) => continue,
                found => found?,
            },
        };
        if let Some(config) = &manifest.config {
            let config: Config = decode(store.blob(name, &config.id)?, "the image's config")?;
            if platform.runs(&config.platform) {
                return image(manifest, config.config.unwrap_or_default());
            }
            others.insert(config.platform.to_string());
            continue;
        }
        let neither = || Error::Unreadable("its manifest is neither an index nor an image of schema 2".into());
        for entry in manifest.manifests.ok_or_else(neither)? {
            match entry.platform {
                Some(listed) if listed.is_attestation() => {}
                Some(listed) if !platform.runs(&listed) => _ = others.insert(listed.to_string()),
                _ => waiting.push_back(Some(entry.id)),
            }
        }
    }
    Err(Error::Limit(format!("its index leads to more than the limit of {} manifests", limits::MANIFESTS)))
}

fn image(manifest: Manifest, process: Process) -> Result<Image, Error> {
    let layers: Vec<_> = manifest.layers.into_iter().flatten().map(|layer| layer.id).collect();
    if layers.len() > limits::LAYERS {
        return Err(Error::Limit(format!("it has more than the limit of {} layers", limits::LAYERS)));
    }
    let path = process.env.iter().flatten().rev().find_map(|variable| variable.strip_prefix("PATH="));
    Ok(Image {
        layers,
        path: path.unwrap_or(DEFAULT_PATH).into(),
        working_dir: process.working_dir.unwrap_or_default(),
    })
}

/// Reads a JSON document. The error does not quote it, since it may hold a secret.
pub(crate) fn decode<T: DeserializeOwned>(reader: impl Read, what: &str) -> Result<T, Error> {
    serde_json::from_slice(&limits::read_document(reader, what)?)
        .map_err(|error| Error::Unreadable(format!("{what} is not the expected JSON (line {})", error.line())))
}
