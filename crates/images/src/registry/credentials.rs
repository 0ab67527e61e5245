//! What `docker login` stored.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::{Access, helper};
use crate::Error;
use crate::limits::open_file;
use crate::manifest::decode;
use crate::reference::DOCKER_HUB;

/// The key under which Docker keeps Docker Hub's credentials.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// The user name which says that the secret is an OAuth refresh token.
const TOKEN_USER: &str = "<token>";

pub(super) const AUTH_CONFIG_VARIABLE: &str = "DOCKER_AUTH_CONFIG";

/// The text of a Docker config, which debug output leaves out.
#[derive(Clone)]
pub struct AuthConfig(pub String);

impl fmt::Debug for AuthConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("AuthConfig(..)")
    }
}

/// A login. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Credentials {
    pub username: String,
    pub secret: String,
    /// The secret is a token for the registry itself, so no token server is asked.
    #[serde(skip)]
    pub is_registry_token: bool,
    /// Where it came from, for messages.
    #[serde(skip)]
    pub origin: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DockerConfig {
    auths: Option<BTreeMap<String, Stored>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

impl Credentials {
    /// The login for `registry`. As with Docker, the variable comes before the file, which serves even if that is broken.
    pub(super) fn find(access: &Access, registry: &str) -> Result<Option<Self>, Error> {
        let text = access.auth_config.as_ref().map(|config| config.0.as_bytes());
        let in_variable = text.map_or(Ok(None), |text| Self::in_config(text, AUTH_CONFIG_VARIABLE, registry));
        match access.docker_config.as_ref().filter(|file| file.exists() && !matches!(in_variable, Ok(Some(_)))) {
            Some(file) => Self::in_config(open_file(file)?, &file.display().to_string(), registry)?
                .map_or(in_variable, |found| Ok(Some(found))),
            None => in_variable,
        }
    }

    /// The login in a Docker config, or in the credential helper that it names.
    fn in_config(text: impl std::io::Read, origin: &str, registry: &str) -> Result<Option<Self>, Error> {
        let config: DockerConfig = decode(text, origin)?;
        let helper = entry_for(config.cred_helpers, registry).or(config.creds_store).filter(|name| !name.is_empty());
        if let Some(found) = helper.map(|helper| ask_helper(&helper, registry)).transpose()?.flatten() {
            return Ok(Some(found));
        }
        let Some(stored) = entry_for(config.auths, registry) else { return Ok(None) };
        let is_registry_token = !stored.registrytoken.is_empty();
        Ok(stored.login().map(|(username, secret)| Self { username, secret, is_registry_token, origin: origin.into() }))
    }

    pub(super) fn is_refresh_token(&self) -> bool {
        self.username == TOKEN_USER
    }
}

impl Stored {
    fn login(self) -> Option<(String, String)> {
        if !self.registrytoken.is_empty() {
            return Some((String::new(), self.registrytoken));
        }
        if !self.identitytoken.is_empty() {
            return Some((TOKEN_USER.into(), self.identitytoken));
        }
        let pair = BASE64_STANDARD.decode(&self.auth).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        match pair.as_deref().and_then(|pair| pair.split_once(':')) {
            Some((username, password)) => Some((username.into(), password.into())),
            None => (!self.username.is_empty()).then_some((self.username, self.password)),
        }
    }
}

/// Keys may be whole URLs.
fn entry_for<T>(map: Option<BTreeMap<String, T>>, registry: &str) -> Option<T> {
    let is_for_registry = |key: &str| {
        let host = key.split_once("://").map_or(key, |(_, rest)| rest).split('/').next().unwrap_or_default();
        host == registry || (registry == DOCKER_HUB && host == "index.docker.io")
    };
    map?.into_iter().find_map(|(key, value)| is_for_registry(&key).then_some(value))
}

fn ask_helper(name: &str, registry: &str) -> Result<Option<Credentials>, Error> {
    let program = format!("docker-credential-{name}");
    let server = if registry == DOCKER_HUB { DOCKER_HUB_KEY } else { registry };
    let Some(answer) = helper::ask(&program, server)? else { return Ok(None) };
    let found = decode(answer.as_slice(), &format!("the answer of {program}"))?;
    Ok(Some(Credentials { origin: program, ..found }).filter(|found| !found.secret.is_empty()))
}
