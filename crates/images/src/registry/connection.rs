//! One registry: how to reach it, trust it and log in to it.

use std::collections::HashMap;
use std::io::{self, Read};
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Certificate, StatusCode};
use serde::Deserialize;
use url::{Url, form_urlencoded};

use super::Access;
use super::challenge::Challenge;
use super::credentials::Credentials;
use crate::error::root_cause;
use crate::limits::open_file;
use crate::manifest::decode;
use crate::reference::DOCKER_HUB;
use crate::{Error, limits};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a registry may stay silent.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one reply may trickle in.
const REPLY_TIMEOUT: Duration = Duration::from_mins(15);
/// How often a registry that is busy is asked again, and the first pause, which doubles.
const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A registry that asks for a longer pause has a quota that will not come back in time.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, */*";

pub(super) struct Connection {
    registry: String,
    client: Client,
    /// Ends in `/v2/`.
    base: String,
    access: Access,
    /// Looked for only when the registry asks, since a helper may prompt the user.
    credentials: OnceLock<Result<Option<Credentials>, Error>>,
    /// By repository.
    logins: Mutex<HashMap<String, Login>>,
}

#[derive(Clone)]
enum Login {
    Basic(Credentials),
    Bearer(String),
}

impl Connection {
    /// Speaks HTTPS. Like container runtimes, it falls back to HTTP on loopback alone.
    pub(super) fn open(registry: &str, access: &Access, authorities: &[Certificate]) -> Result<Self, Error> {
        let host = if registry == DOCKER_HUB { "registry-1.docker.io" } else { registry };
        let mut base = format!("https://{host}/v2/");
        let is_local = is_loopback(&base);
        let client = client([authorities, &own_authorities(registry, access)].concat(), is_local)?;
        match send(client.get(&base), registry) {
            Ok(_) => {}
            Err(Error::Unreadable(_)) if is_local => {
                base = format!("http://{host}/v2/");
                send(client.get(&base), registry)?;
            }
            Err(error) => return Err(error),
        }
        let (registry, access) = (registry.to_owned(), access.clone());
        Ok(Self { registry, client, base, access, credentials: OnceLock::new(), logins: Mutex::default() })
    }

    /// The body of a successful reply. It logs in when asked to, which also replaces a token that has expired.
    pub(super) fn get(&self, repository: &str, path: &str) -> Result<impl Read + use<>, Error> {
        let logins = || self.logins.lock().unwrap_or_else(PoisonError::into_inner);
        let attempt = |login: Option<Login>| {
            let request = self.client.get(format!("{}{repository}/{path}", self.base)).header(ACCEPT, MANIFEST_TYPES);
            let request = match login {
                None => request,
                Some(Login::Basic(user)) => request.basic_auth(user.username, Some(user.secret)),
                Some(Login::Bearer(token)) => request.bearer_auth(token),
            };
            send(request, &self.registry)
        };
        let known = logins().get(repository).cloned();
        let mut response = attempt(known)?;
        // After a redirect the challenge is another server's, which must not be sent the password.
        let is_own = Url::parse(&self.base).is_ok_and(|base| base.origin() == response.url().origin());
        if response.status() == StatusCode::UNAUTHORIZED && is_own {
            let login = self.log_in(&response, repository)?;
            logins().insert(repository.to_owned(), login.clone());
            response = attempt(Some(login))?;
        }
        match response.status() {
            StatusCode::NOT_FOUND => Err(Error::Absent),
            _ => self.body(response),
        }
    }

    fn body(&self, response: Response) -> Result<Timed, Error> {
        match response.status() {
            status if status.is_success() => Ok(Timed { response, deadline: Instant::now() + REPLY_TIMEOUT }),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.denied()),
            status => Err(Error::Unreadable(format!("{} answered {status}", self.registry))),
        }
    }

    fn log_in(&self, refusal: &Response, repository: &str) -> Result<Login, Error> {
        let mut headers = refusal.headers().get_all(WWW_AUTHENTICATE).iter();
        let credentials = self.credentials.get_or_init(|| Credentials::find(&self.access, &self.registry)).clone();
        if let Ok(Some(Credentials { is_registry_token: true, secret, .. })) = credentials {
            return Ok(Login::Bearer(secret));
        }
        match headers.find_map(|header| Challenge::parse(header.to_str().ok()?)).ok_or_else(|| self.denied())? {
            Challenge::Basic => credentials?.map(Login::Basic).ok_or_else(|| self.denied()),
            // Public images need a token too, and a broken helper must not stand in their way.
            Challenge::Bearer { realm, service } => {
                self.token(&realm, service.as_deref(), repository, credentials.unwrap_or_default()).map(Login::Bearer)
            }
        }
    }

    fn token(
        &self,
        realm: &str,
        service: Option<&str>,
        repository: &str,
        user: Option<Credentials>,
    ) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Reply {
            token: Option<String>,
            access_token: Option<String>,
        }
        let stays_local = is_loopback(realm) && is_loopback(&self.base);
        if !realm.starts_with("https://") && !stays_local {
            return Err(Error::Unreadable(format!("{} names a token server that does not use HTTPS", self.registry)));
        }
        let scope = format!("repository:{repository}:pull");
        let mut fields: Vec<_> = service.map(|service| ("service", service)).into_iter().collect();
        fields.push(("scope", &scope));
        let request = match &user {
            None => self.client.get(realm).query(&fields),
            Some(user) if user.is_refresh_token() => {
                fields.extend([
                    ("grant_type", "refresh_token"),
                    ("client_id", "kubewright"),
                    ("refresh_token", &user.secret),
                ]);
                let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
                self.client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
            Some(user) => self.client.get(realm).query(&fields).basic_auth(&user.username, Some(&user.secret)),
        };
        let response = send(request, &format!("the token server of {}", self.registry))?;
        let reply: Reply = decode(self.body(response)?, "the token server's reply")?;
        reply.token.or(reply.access_token).ok_or_else(|| self.denied())
    }

    fn denied(&self) -> Error {
        let registry = &self.registry;
        Error::Denied(match self.credentials.get() {
            Some(Ok(Some(user))) => format!("{registry} refused the credentials from {} (unauthorized)", user.origin),
            Some(Err(error)) => format!("{registry} wants credentials (unauthorized): {error}"),
            _ => format!("{registry} wants credentials, and none are stored for it (unauthorized)"),
        })
    }
}

/// A reply that must end by a deadline.
struct Timed {
    response: Response,
    deadline: Instant,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() > self.deadline { Err(io::ErrorKind::TimedOut.into()) } else { self.response.read(buffer) }
    }
}

fn client(authorities: Vec<Certificate>, is_local: bool) -> Result<Client, Error> {
    let builder = || {
        let builder = Client::builder().user_agent(concat!("kubewright/", env!("CARGO_PKG_VERSION")));
        let builder = builder.connect_timeout(CONNECT_TIMEOUT).timeout(SILENCE_TIMEOUT);
        if is_local { builder.no_proxy() } else { builder }
    };
    // The first fails on a machine that has no CA certificates of its own.
    let client = builder().tls_certs_merge(authorities.clone()).build();
    let client = client.or_else(|_| builder().tls_certs_only(authorities).build());
    client.map_err(|error| Error::unreadable("the CA certificates", &error))
}

fn send(request: RequestBuilder, server: &str) -> Result<Response, Error> {
    for retries in 0..RETRIES {
        let Some(copy) = request.try_clone() else { break };
        let response = send_once(copy, server)?;
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let pause = asked.map_or(FIRST_PAUSE * (1 << retries), Duration::from_secs);
        if !matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=504) || pause > LONGEST_PAUSE {
            return Ok(response);
        }
        std::thread::sleep(pause);
    }
    send_once(request, server)
}

fn send_once(request: RequestBuilder, server: &str) -> Result<Response, Error> {
    request.send().map_err(reqwest::Error::without_url).map_err(|error| match root_cause(&error) {
        cause if is_untrusted(&error) => Error::Untrusted(format!("{server} is not trusted: {cause}")),
        cause => Error::Unreadable(format!("cannot reach {server}: {cause}")),
    })
}

/// Whether TLS refused the server's certificate.
fn is_untrusted(error: &(dyn std::error::Error + 'static)) -> bool {
    // An `io::Error` leaves the error that it wraps out of the chain of sources.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| Some(error.get_ref()? as _));
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
        || wrapped.or(error.source()).is_some_and(is_untrusted)
}

fn is_loopback(url: &str) -> bool {
    let is_local = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
    };
    Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(is_local))
}

/// These folders belong to other programs, so a file there that cannot be read is passed over.
fn own_authorities(registry: &str, access: &Access) -> Vec<Certificate> {
    let folders = access.certificate_folders.iter().filter_map(|folder| folder.join(registry).read_dir().ok());
    let files = folders.flatten().flatten().map(|entry| entry.path());
    let certificates = files.filter(|file| file.extension().is_some_and(|extension| extension == "crt"));
    certificates.flat_map(|file| read_certificates(&file).unwrap_or_default()).collect()
}

pub(super) fn read_certificates(file: &Path) -> Result<Vec<Certificate>, Error> {
    let name = file.display().to_string();
    let found = Certificate::from_pem_bundle(&limits::read_document(open_file(file)?, &name)?).unwrap_or_default();
    if found.is_empty() { Err(Error::Unreadable(format!("{name} holds no PEM certificate"))) } else { Ok(found) }
}
