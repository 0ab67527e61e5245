//! Access tokens, from the source that gce.conf chooses.

use std::time::Duration;

use google_cloud_auth::credentials::{Builder, CacheableResource};
use jiff::Timestamp;
use kubewright_gce_conf::GceConf;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Url};
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Metadata;
use super::http::{self, CallError, Reply};

const SCOPE: &str = "https://www.googleapis.com/auth/compute.readonly";
/// A token is replaced this long before it expires.
const EXPIRY_MARGIN: Duration = Duration::from_secs(60);
/// Google's library does not tell when a token expires, and may hand on one that has only minutes left.
const DEFAULT_CREDENTIALS_LIFETIME: Duration = Duration::from_secs(180);
const LONGEST_LIFETIME: Duration = Duration::from_secs(3600);

enum Source {
    MetadataServer,
    /// `token-url`: trades the metadata server's token for another.
    Exchange {
        url: Url,
        body: String,
    },
    DefaultCredentials,
}

struct Cached {
    headers: HeaderMap,
    until: Instant,
}

/// Hands out the headers that authorise a Compute call.
pub struct Tokens {
    source: Source,
    metadata: Metadata,
    client: Client,
    /// Held during a fetch, so that a burst of reviews asks for one token.
    cached: Mutex<Option<Cached>>,
}

impl Tokens {
    pub fn new(conf: &GceConf, metadata: Metadata, client: Client) -> anyhow::Result<Self> {
        let has_key_file = std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS").is_some_and(|path| !path.is_empty());
        let source = match conf.token_url.as_deref() {
            Some("nil") => Source::DefaultCredentials,
            Some(url) => Source::Exchange {
                url: http::url_setting("token-url", url)?,
                body: conf.token_body.clone().unwrap_or_default(),
            },
            None if has_key_file => Source::DefaultCredentials,
            None => Source::MetadataServer,
        };
        Ok(Self { source, metadata, client, cached: Mutex::new(None) })
    }

    pub fn source_name(&self) -> &'static str {
        match self.source {
            Source::MetadataServer => "the metadata server",
            Source::Exchange { .. } => "the `token-url` server",
            Source::DefaultCredentials => "application default credentials",
        }
    }

    pub async fn headers(&self) -> Result<HeaderMap, CallError> {
        let mut cached = self.cached.lock().await;
        if let Some(fresh) = cached.as_ref().filter(|cached| Instant::now() < cached.until) {
            return Ok(fresh.headers.clone());
        }
        let (headers, lifetime) = match &self.source {
            Source::MetadataServer => self.ask_metadata_server().await?,
            Source::Exchange { url, body } => self.exchange(url, body).await?,
            Source::DefaultCredentials => (default_credentials().await?, DEFAULT_CREDENTIALS_LIFETIME),
        };
        let usable = lifetime.saturating_sub(EXPIRY_MARGIN).max(lifetime / 2).min(LONGEST_LIFETIME);
        *cached = Some(Cached { headers: headers.clone(), until: Instant::now() + usable });
        Ok(headers)
    }

    /// Drops a token that the API refused, unless another call has already replaced it.
    pub async fn forget(&self, refused: &HeaderMap) {
        self.cached.lock().await.take_if(|cached| cached.headers == *refused);
    }

    async fn ask_metadata_server(&self) -> Result<(HeaderMap, Duration), CallError> {
        #[derive(Deserialize)]
        struct Token {
            access_token: String,
            expires_in: u64,
        }
        let reply = self.metadata.get("instance/service-accounts/default/token").await?;
        let token: Token = reply.json().map_err(|error| error.advise("does the machine have a service account?"))?;
        Ok((bearer(&token.access_token)?, Duration::from_secs(token.expires_in)))
    }

    async fn exchange(&self, url: &Url, body: &str) -> Result<(HeaderMap, Duration), CallError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Token {
            access_token: String,
            expire_time: Option<Timestamp>,
        }
        let (headers, _) = self.ask_metadata_server().await?;
        let request = self.client.post(url.clone()).headers(headers).header(CONTENT_TYPE, "application/json");
        let token: Token = Reply::to(request.body(body.to_owned()), self.source_name()).await?.json()?;
        let remaining = |expiry| Timestamp::now().duration_until(expiry).try_into().unwrap_or_default();
        Ok((bearer(&token.access_token)?, token.expire_time.map_or(LONGEST_LIFETIME, remaining)))
    }
}

/// Builds the credentials afresh each time: the library would keep a failure for ever, and miss a rotated key file.
async fn default_credentials() -> Result<HeaderMap, CallError> {
    let describe = |error: anyhow::Error| format!("application default credentials give no token: {error:#}");
    let credentials = Builder::default().with_scopes([SCOPE]).build();
    let credentials = credentials.map_err(|error| CallError::permanent(describe(error.into())))?;
    match credentials.headers(Default::default()).await {
        Ok(CacheableResource::New { data, .. }) => Ok(data),
        Ok(CacheableResource::NotModified) => Err(CallError::transient("application default credentials gave nothing")),
        Err(error) if error.is_transient() => Err(CallError::transient(describe(error.into()))),
        Err(error) => Err(CallError::permanent(describe(error.into()))),
    }
}

fn bearer(token: &str) -> Result<HeaderMap, CallError> {
    let mut value = HeaderValue::try_from(format!("Bearer {token}"))
        .map_err(|_| CallError::permanent("the access token holds characters that HTTP does not allow"))?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}
