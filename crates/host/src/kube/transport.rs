//! One request: sending it, repeating it, and reading its answer.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;

use super::{Api, Error, Result};
use crate::http::USER_AGENT;
use crate::poll::{self, Deadline, Interrupted};
use crate::root_cause;
use crate::runtime::{Cut, block_on};

/// The largest answer that is read. Lists come in pages.
const MAX_REPLY_SIZE: usize = 128 << 20;
/// How much of an answer that is no `Status` is quoted.
const QUOTED_CHARACTERS: usize = 2000;
/// How often one request waits as the server asks, which is as often as Go's client does, and for how long at most.
const MOST_PAUSES: usize = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) const JSON: &str = "application/json";

/// The wait that the server last asked for with `Retry-After`. A client's clones share it, so it holds back polls too.
#[derive(Clone, Default)]
pub(super) struct Pause(Arc<Mutex<Option<Deadline>>>);

impl Pause {
    fn begin(&self, length: Duration) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Deadline::after(length.min(LONGEST_PAUSE)));
    }

    fn remaining(&self) -> Duration {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).map(Deadline::remaining).unwrap_or_default()
    }
}

impl Api {
    /// Sends `body` as JSON of the given content type, and reads JSON back.
    pub(super) fn json(&self, method: Method, path: &str, body: Option<(&str, &Value)>) -> Result<Value> {
        let text = body.map(|(_, value)| value.to_string()).unwrap_or_default();
        let answer = self.send(method, path, body.map_or(JSON, |(content_type, _)| content_type), &text)?;
        serde_json::from_slice::<Value>(&answer).ok().filter(Value::is_object).ok_or_else(|| {
            Error::Malformed(format!("{} does not answer like an API server: {path} is no JSON object", self.server))
        })
    }

    pub(super) fn send(&self, method: Method, path: &str, content_type: &str, body: &str) -> Result<Vec<u8>> {
        let dry_run = if path.contains('?') { "&dryRun=All" } else { "?dryRun=All" };
        let query = if self.dry_run && method != Method::GET { dry_run } else { "" };
        let attempt = || {
            let longest = if self.patience.is_zero() { self.timeout } else { LONGEST_PAUSE };
            poll::sleep(self.pause.remaining().min(longest))?;
            let request = Request::builder()
                .method(&method)
                .uri(format!("{path}{query}"))
                .header(header::USER_AGENT, USER_AGENT)
                .header(header::ACCEPT, "application/json, */*")
                .header(header::CONTENT_TYPE, content_type)
                .body(body.as_bytes().to_vec().into())
                .map_err(|error| Error::Malformed(format!("cannot ask for {path}: {error}")))?;
            block_on(self.timeout, self.exchange(request)).map_err(|cut| Error::cut(&self.server, cut))?
        };
        let is_paused = || !self.pause.remaining().is_zero();
        let mut pauses = if self.patience.is_zero() { 0..0 } else { 0..MOST_PAUSES };
        loop {
            match poll::retry(self.patience, |error: &Error| error.is_transient() && !is_paused(), &attempt) {
                Err(error) if error.is_transient() && is_paused() && pauses.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    async fn exchange(&self, request: Request<kube::client::Body>) -> Result<Vec<u8>> {
        let response = self.client.send(request).await.map_err(|error| match error {
            kube::Error::Auth(_) => Error::credentials(&error),
            other => Error::lost(&self.server, &other),
        })?;
        let status = response.status();
        let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        if let Some(seconds) = seconds.filter(|_| status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()) {
            self.pause.begin(Duration::from_secs(seconds));
        }
        let body = Limited::new(response.into_body(), MAX_REPLY_SIZE).collect().await;
        let body = body.map_err(|error| Error::lost(&self.server, error.as_ref()))?.to_bytes();
        if status.is_success() {
            return Ok(body.into());
        }
        let refusal: Value = serde_json::from_slice(&body).unwrap_or_default();
        let text = |field: &str| refusal.get(field).and_then(Value::as_str).map(str::to_owned);
        let message = text("message").unwrap_or_else(|| {
            let quoted: String = String::from_utf8_lossy(&body).trim().chars().take(QUOTED_CHARACTERS).collect();
            format!("{} answered {status}: {quoted}", self.server)
        });
        Err(Error::Refused { code: status.as_u16(), reason: text("reason").unwrap_or_default(), message })
    }
}

impl Error {
    fn lost(server: &str, cause: &(dyn std::error::Error + 'static)) -> Self {
        let (server, reason) = (server.to_owned(), root_cause(cause));
        if is_untrusted(cause) { Self::Untrusted { server, reason } } else { Self::Unreachable { server, reason } }
    }

    pub(super) fn cut(server: &str, cut: Cut) -> Self {
        match cut {
            Cut::Interrupted => Interrupted.into(),
            Cut::Failed(reason) => Self::Unreachable { server: server.to_owned(), reason },
        }
    }
}

/// Whether TLS refused the server's certificate.
fn is_untrusted(error: &(dyn std::error::Error + 'static)) -> bool {
    // An `io::Error` leaves the error that it wraps out of the chain of sources.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| Some(error.get_ref()? as _));
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
        || wrapped.or(error.source()).is_some_and(is_untrusted)
}
