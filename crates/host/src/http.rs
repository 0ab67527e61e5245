//! Plain GETs: health endpoints, release labels and discovery files.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Certificate, Identity, Url};

use crate::{disk, root_cause};

/// The largest reply that is read.
pub const MAX_REPLY_SIZE: u64 = 4 << 20;

/// No reply came. A reply with a failing status is not an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The CA or the client certificate is unusable.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    /// The server could not be reached, was not trusted, took too long or sent too much.
    #[error("cannot get {url}: {reason}")]
    Request { url: String, reason: String },
}

/// Which servers to believe.
#[derive(Debug, Clone, Copy)]
pub enum Trust<'a> {
    /// Those that the machine's own CAs vouch for.
    System,
    /// Those signed by a certificate of this PEM bundle.
    Authority(&'a [u8]),
    /// Any. For health endpoints, whose certificates are often self-signed.
    Anyone,
}

/// A reply.
#[derive(Debug, Clone)]
pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Response {
    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// Makes requests. Build one before a poll, not in it.
#[derive(Debug, Clone)]
pub struct Client {
    direct: reqwest::blocking::Client,
    /// `None` if no proxy is to be used.
    proxied: Option<reqwest::blocking::Client>,
    timeout: Duration,
}

impl Client {
    /// A client whose requests take at most `timeout` each. `identity` is a PEM certificate and its key.
    /// It honours `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, except for loopback.
    pub fn new(trust: Trust, identity: Option<(&[u8], &[u8])>, timeout: Duration) -> Result<Self, Error> {
        let builder = || -> reqwest::Result<_> {
            let mut builder = reqwest::blocking::Client::builder().user_agent(USER_AGENT);
            if let Some((certificate, key)) = identity {
                builder = builder.identity(Identity::from_pem(&[certificate, key].join(&b'\n'))?);
            }
            Ok(match trust {
                Trust::System => builder.redirect(no_downgrade()),
                Trust::Authority(pem) => {
                    builder.tls_certs_only(Certificate::from_pem_bundle(pem)?).redirect(no_downgrade())
                }
                Trust::Anyone => builder.tls_danger_accept_invalid_certs(true),
            })
        };
        let has_proxy = std::env::vars_os().any(|(name, _)| name.to_string_lossy().to_uppercase().ends_with("_PROXY"));
        let build = || -> reqwest::Result<_> {
            let proxied = has_proxy.then(|| builder()?.build()).transpose()?;
            Ok(Self { direct: builder()?.no_proxy().build()?, proxied, timeout })
        };
        build().map_err(|error| Error::Tls(root_cause(&error)))
    }

    /// A client for this node's own health endpoints: it believes any server and never uses a proxy.
    pub fn for_health(timeout: Duration) -> Result<Self, Error> {
        Ok(Self { proxied: None, ..Self::new(Trust::Anyone, None, timeout)? })
    }

    /// Gets `url`.
    pub fn get(&self, url: &str) -> Result<Response, Error> {
        let failed = |url: &str, error: &(dyn std::error::Error + 'static)| Error::Request {
            url: url.to_owned(),
            reason: root_cause(error),
        };
        // A password or a signed query must not reach a message, and only parsing tells where they are.
        let url = Url::parse(url).map_err(|error| failed("a malformed URL", &error))?;
        let shown = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let proxied = self.proxied.as_ref().filter(|_| !url.host_str().is_some_and(is_loopback));
        // A timeout on the client would start anew with each read, and so never end a reply that trickles.
        let reply = proxied.unwrap_or(&self.direct).get(url).timeout(self.timeout).send();
        let reply = reply.map_err(|error| failed(&shown, &error.without_url()))?;
        let status = reply.status().as_u16();
        let body = disk::read_stream(reply, MAX_REPLY_SIZE).map_err(|error| failed(&shown, &error))?;
        Ok(Response { status, body })
    }
}

/// The DER of the certificate behind `url`, or `None` if no reply comes. It is not verified, and no proxy is used.
/// `identity` is a PEM certificate with its key.
pub fn served_certificate(url: &str, identity: Option<&[u8]>, timeout: Duration) -> Option<Vec<u8>> {
    let mut builder = reqwest::blocking::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
    if let Some(pem) = identity {
        builder = builder.identity(Identity::from_pem(pem).ok()?);
    }
    let client = builder.tls_info(true).http1_only().redirect(reqwest::redirect::Policy::none()).build().ok()?;
    let reply = client.get(url).timeout(timeout).send().ok()?;
    Some(reply.extensions().get::<reqwest::tls::TlsInfo>()?.peer_certificate()?.to_vec())
}

pub(crate) const USER_AGENT: &str = concat!("kubewright/", env!("CARGO_PKG_VERSION"));

/// A verified server must not hand the request on to an unverified one.
fn no_downgrade() -> reqwest::redirect::Policy {
    reqwest::redirect::Policy::custom(|attempt| {
        if attempt.url().scheme() != "https" && attempt.previous().iter().any(|url| url.scheme() == "https") {
            return attempt.error("it redirects from HTTPS to plain HTTP");
        }
        reqwest::redirect::Policy::default().redirect(attempt)
    })
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
