//! What `docker login` stored.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::Error;
use crate::limits::open_file;
use crate::manifest::decode;
use crate::reference::DOCKER_HUB;

/// The key under which Docker keeps Docker Hub's credentials.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// The user name which says that the secret is an OAuth refresh token.
const TOKEN_USER: &str = "<token>";

/// A login. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Credentials {
    pub username: String,
    pub secret: String,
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
}

impl Credentials {
    /// The login for `registry` in a Docker config, or in the credential helper that it names.
    pub(super) fn find(config_file: &Path, registry: &str) -> Result<Option<Self>, Error> {
        if !config_file.exists() {
            return Ok(None);
        }
        let origin = config_file.display().to_string();
        let config: DockerConfig = decode(open_file(config_file)?, &origin)?;
        let helper = entry_for(config.cred_helpers, registry).or(config.creds_store).filter(|name| !name.is_empty());
        if let Some(found) = helper.map(|helper| ask_helper(&helper, registry)).transpose()?.flatten() {
            return Ok(Some(found));
        }
        let login = entry_for(config.auths, registry).and_then(Stored::login);
        Ok(login.map(|(username, secret)| Self { username, secret, origin }))
    }

    pub(super) fn is_refresh_token(&self) -> bool {
        self.username == TOKEN_USER
    }
}

impl Stored {
    fn login(self) -> Option<(String, String)> {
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

fn ask_helper(helper: &str, registry: &str) -> Result<Option<Credentials>, Error> {
    let program = format!("docker-credential-{helper}");
    let run = || {
        let mut command = Command::new(&program);
        let mut child =
            command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let key = if registry == DOCKER_HUB { DOCKER_HUB_KEY } else { registry };
        // A helper that does not read its input says what it thinks by its exit status.
        let _ = child.stdin.take().map(|mut input| input.write_all(key.as_bytes()));
        child.wait_with_output()
    };
    let output =
        run().map_err(|error| Error::Denied(format!("cannot run the credential helper {program}: {error}")))?;
    // Helpers exit 1 when they hold nothing for the registry.
    if !output.status.success() {
        return Ok(None);
    }
    let found = decode(output.stdout.as_slice(), &format!("the answer of {program}"))?;
    Ok(Some(Credentials { origin: program, ..found }))
}
