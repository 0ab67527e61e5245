//! Pulling manifests and blobs by the OCI distribution API.
//!
//! It takes three GETs, and they are made here so that every reply has a size limit and every wait a deadline.

mod challenge;
mod connection;
mod credentials;
mod helper;
mod verified;

use std::env;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use reqwest::Certificate;

use self::connection::{Connection, read_certificates};
use self::credentials::AUTH_CONFIG_VARIABLE;
pub use self::credentials::AuthConfig;
use self::verified::Verified;
use crate::Error;
use crate::manifest::{Manifest, Store, decode};
use crate::memo::Memo;
use crate::reference::{Reference, is_digest};

/// Where credentials and private CAs are found. By default, nowhere.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// What `DOCKER_AUTH_CONFIG` holds.
    pub auth_config: Option<AuthConfig>,
    /// Docker's `config.json`. It need not exist.
    pub docker_config: Option<PathBuf>,
    /// Folders in which `HOST[:PORT]/*.crt` are CAs for that registry.
    pub certificate_folders: Vec<PathBuf>,
    /// PEM files of CAs for every registry, besides the system's.
    pub ca_files: Vec<PathBuf>,
}

impl Access {
    /// The places that Docker, Podman and containerd use.
    pub fn of_this_user() -> Self {
        let docker = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let docker = docker.or_else(|| Some(env::home_dir()?.join(".docker")));
        let system = ["/etc/docker", "/etc/containers", "/etc/containerd"].map(PathBuf::from);
        Self {
            auth_config: env::var(AUTH_CONFIG_VARIABLE).ok().filter(|text| !text.trim().is_empty()).map(AuthConfig),
            docker_config: docker.as_ref().map(|folder| folder.join("config.json")),
            certificate_folders: docker.into_iter().chain(system).map(|folder| folder.join("certs.d")).collect(),
            ca_files: Vec::new(),
        }
    }
}

/// Every registry, each reached once: one that is down costs one wait, however many images name it.
pub(crate) struct Registries {
    access: Access,
    authorities: Vec<Certificate>,
    connections: Memo<Result<Arc<Connection>, Error>>,
}

impl Registries {
    pub(crate) fn new(access: Access) -> Result<Self, Error> {
        let authorities: Vec<_> =
            access.ca_files.iter().map(|file| read_certificates(file)).collect::<Result<_, _>>()?;
        Ok(Self { access, authorities: authorities.concat(), connections: Memo::default() })
    }

    fn get(&self, image: &Reference, kind: &str, id: &str) -> Result<Box<dyn Read>, Error> {
        if id != image.version() && !is_digest(id) {
            return Err(Error::Unreadable("its manifest holds a malformed digest".into()));
        }
        let open = || Connection::open(&image.registry, &self.access, &self.authorities).map(Arc::new);
        let body = self.connections.get(&image.registry, open)?.get(&image.repository, &format!("{kind}/{id}"))?;
        Ok(if is_digest(id) { Box::new(Verified::new(body, id)?) } else { Box::new(body) })
    }
}

impl Store for Registries {
    fn root(&self, image: &Reference) -> Result<Manifest, Error> {
        self.manifest(image, image.version())
    }

    fn manifest(&self, image: &Reference, id: &str) -> Result<Manifest, Error> {
        decode(self.get(image, "manifests", id)?, "the image's manifest")
    }

    fn blob(&self, image: &Reference, id: &str) -> Result<Box<dyn Read + '_>, Error> {
        match self.get(image, "blobs", id) {
            Err(Error::Absent) => Err(Error::Unreadable(format!("the registry lists it, but lacks its part {id}"))),
            other => other,
        }
    }
}
