//! One request: sending it, repeating it, and reading its answer.

use http::{Method, Request, header};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;

use super::{Api, Error, Result};
use crate::http::USER_AGENT;
use crate::poll::{self, Interrupted};
use crate::root_cause;
use crate::runtime::{Cut, block_on};

/// The largest answer that is read. Lists come in pages.
const MAX_REPLY_SIZE: usize = 128 << 20;
/// How much of an answer that is no `Status` is quoted.
const QUOTED_CHARACTERS: usize = 2000;

pub(super) const JSON: &str = "application/json";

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
        let query = if self.dry_run && method != Method::GET { "?dryRun=All" } else { "" };
        poll::retry(self.patience, Error::is_transient, || {
            let request = Request::builder()
                .method(&method)
                .uri(format!("{path}{query}"))
                .header(header::USER_AGENT, USER_AGENT)
                .header(header::ACCEPT, "application/json, */*")
                .header(header::CONTENT_TYPE, content_type)
                .body(body.as_bytes().to_vec().into())
                .map_err(|error| Error::Malformed(format!("cannot ask for {path}: {error}")))?;
            block_on(self.timeout, self.exchange(request)).map_err(|cut| Error::cut(&self.server, cut))?
        })
    }

    async fn exchange(&self, request: Request<kube::client::Body>) -> Result<Vec<u8>> {
        let response = self.client.send(request).await.map_err(|error| match error {
            kube::Error::Auth(_) => Error::credentials(&error),
            other => Error::lost(&self.server, &other),
        })?;
        let status = response.status();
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
        // rustls's error is wrapped in ways that hide its type.
        if reason.contains("invalid peer certificate") {
            Self::Untrusted { server, reason }
        } else {
            Self::Unreachable { server, reason }
        }
    }

    pub(super) fn cut(server: &str, cut: Cut) -> Self {
        match cut {
            Cut::Interrupted => Interrupted.into(),
            Cut::Failed(reason) => Self::Unreachable { server: server.to_owned(), reason },
        }
    }
}
