//! Bounded replies, and retries that keep to a deadline.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use anyhow::Context;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode, Url, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout_at};

/// A full page of 500 zones is about 500 KiB.
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_QUOTED_CHARS: usize = 300;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A call that gave no usable answer. It never means that the thing asked for is absent.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    message: String,
    /// `None` when trying again cannot help.
    retry_after: Option<Duration>,
}

impl CallError {
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), retry_after: None }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), retry_after: Some(Duration::ZERO) }
    }

    /// Adds the way out.
    pub fn advise(self, advice: &str) -> Self {
        Self { message: format!("{} ({advice})", self.message), ..self }
    }
}

/// Reads the value of a gce.conf key as a URL.
pub fn url_setting(key: &str, text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.with_context(|| format!("`{key}` in gce.conf is not an http:// or https:// URL"))
}

/// The settings that every client shares.
pub fn client() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("kubewright-pv-labeler/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(2))
        // All calls share one HTTP/2 connection, so a dead one must be noticed within a review.
        .http2_keep_alive_interval(Duration::from_secs(2))
        .http2_keep_alive_timeout(Duration::from_secs(2))
}

/// A whole reply of any status.
pub struct Reply {
    server: &'static str,
    pub status: StatusCode,
    retry_after: Duration,
    pub body: Vec<u8>,
}

/// The `error` object of Google's APIs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApiError {
    pub message: String,
    errors: Vec<ApiErrorDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiErrorDetail {
    reason: String,
}

impl Reply {
    /// Sends a request to the server that messages will call `server`.
    pub async fn to(request: RequestBuilder, server: &'static str) -> Result<Self, CallError> {
        let broken = |error: reqwest::Error| {
            // A URL's query may hold a secret.
            let error = anyhow::Error::new(error.without_url());
            CallError::transient(format!("cannot reach {server}: {error:#}"))
        };
        let mut response = request.send().await.map_err(broken)?;
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                let limit = MAX_REPLY_BYTES >> 20;
                return Err(CallError::permanent(format!("{server} sent more than the limit of {limit} MiB")));
            }
            body.extend_from_slice(&chunk);
        }
        let retry_after = Duration::from_secs(seconds.unwrap_or_default().into());
        Ok(Self { server, status: response.status(), retry_after, body })
    }

    /// The body of a successful reply.
    pub fn success(&self) -> Result<&[u8], CallError> {
        if self.status.is_success() { Ok(&self.body) } else { Err(self.failure()) }
    }

    /// The body of a successful reply, decoded. The error does not quote it, since it may hold a token.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, CallError> {
        serde_json::from_slice(self.success()?)
            .map_err(|_| CallError::permanent(format!("{} sent a reply that is not the expected JSON", self.server)))
    }

    pub fn api_error(&self) -> ApiError {
        #[derive(Deserialize)]
        struct Envelope {
            error: ApiError,
        }
        serde_json::from_slice::<Envelope>(&self.body).map(|envelope| envelope.error).unwrap_or_default()
    }

    /// Compute reports some rate limits as 403.
    pub fn is_rate_limit(&self) -> bool {
        let is_limit = |detail: &ApiErrorDetail| detail.reason.to_lowercase().ends_with("ratelimitexceeded");
        self.status == StatusCode::TOO_MANY_REQUESTS || self.api_error().errors.iter().any(is_limit)
    }

    pub fn failure(&self) -> CallError {
        let mut message = format!("{} answered {}", self.server, self.status);
        let detail = self.api_error().message;
        if !detail.is_empty() {
            message.push_str(": ");
            message.extend(detail.chars().take(MAX_QUOTED_CHARS));
        }
        let is_transient = self.status.is_server_error() || self.is_rate_limit();
        CallError { message, retry_after: is_transient.then_some(self.retry_after) }
    }
}

/// Repeats `attempt` until it succeeds, fails for good, or cannot be repeated before `deadline`.
pub async fn retry<T, F>(server: &str, deadline: Instant, attempt: impl Fn() -> F) -> Result<T, CallError>
where
    F: Future<Output = Result<T, CallError>>,
{
    let mut backoff = FIRST_PAUSE;
    let mut last = None;
    let mut attempts = 0;
    while let Ok(outcome) = timeout_at(deadline, attempt()).await {
        let error = match outcome {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let Some(asked) = error.retry_after else { return Err(error) };
        attempts += 1;
        last = Some(error);
        let pause = asked.max(jittered(backoff));
        if Instant::now() + pause >= deadline {
            break;
        }
        sleep(pause).await;
        backoff = LONGEST_PAUSE.min(backoff * 2);
    }
    Err(CallError::permanent(match last {
        Some(error) => format!("{error}; the deadline left no time after attempt {attempts}"),
        None => format!("{server} did not answer before the deadline"),
    }))
}

/// Between half of `pause` and all of it, so that reviews that failed together do not retry together.
fn jittered(pause: Duration) -> Duration {
    let percent = 50 + RandomState::new().hash_one(()) % 51;
    pause * percent as u32 / 100
}
