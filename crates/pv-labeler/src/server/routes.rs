//! The HTTP endpoints.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use jiff::SignedDuration;
use tokio::time::{Instant, timeout_at};

use crate::admission::Review;
use crate::locate::Locator;
use crate::metrics::Metrics;

/// The API server takes objects of up to 3 MiB.
const MAX_BODY_BYTES: usize = 4 << 20;
/// The longest `timeoutSeconds` that a webhook may have.
pub const LONGEST_REVIEW: Duration = Duration::from_secs(30);
/// For a caller that does not say how long it waits. The API server always does.
const DEFAULT_REVIEW: Duration = Duration::from_secs(5);
/// The API server rounds the time that it has left up to a second, and the answer needs time to travel.
const DEADLINE_MARGIN: Duration = Duration::from_millis(1200);

/// What the endpoints share.
pub struct App {
    pub locator: Locator,
    pub metrics: Arc<Metrics>,
    pub stopping: AtomicBool,
}

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/mutate", post(mutate).layer(DefaultBodyLimit::max(MAX_BODY_BYTES)))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(app)
}

async fn mutate(
    State(app): State<Arc<App>>,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
) -> Response {
    let started = Instant::now();
    let deadline = started + time_allowed(query.get("timeout").map(String::as_str));
    let review = match read_review(request, deadline).await {
        Ok(review) => review,
        Err(rejection) => {
            app.metrics.count_review("malformed", started.elapsed());
            return rejection.into_response();
        }
    };
    let verdict = review.decide(&app.locator, deadline).await;
    review.log(&verdict);
    app.metrics.count_review(verdict.outcome(), started.elapsed());
    Json(review.answer(&verdict)).into_response()
}

/// Less than the caller waits, so that the user reads our explanation and not "context deadline exceeded".
fn time_allowed(timeout: Option<&str>) -> Duration {
    let stated = timeout.and_then(|text| Duration::try_from(text.parse::<SignedDuration>().ok()?).ok());
    let waits = stated.filter(|waits| !waits.is_zero()).unwrap_or(DEFAULT_REVIEW).min(LONGEST_REVIEW);
    waits - DEADLINE_MARGIN.min(waits / 4)
}

async fn read_review(request: Request, deadline: Instant) -> Result<Review, (StatusCode, String)> {
    let body = timeout_at(deadline, Bytes::from_request(request, &()))
        .await
        .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time\n".to_owned()))?
        .map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                (status, format!("the body is larger than the limit of {} MiB\n", MAX_BODY_BYTES >> 20))
            }
            status => (status, rejection.body_text()),
        })?;
    serde_json::from_slice(&body)
        .map_err(|error| (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {error}\n")))
}

async fn ready(State(app): State<Arc<App>>) -> (StatusCode, &'static str) {
    if app.stopping.load(Ordering::Relaxed) {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, StatusCode> {
    let text = app.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deadline_comes_before_the_callers() {
        let stated = [Some("10s"), Some("1s"), Some("400ms"), Some("1m0s"), Some("-1s"), Some("soon"), None];
        assert_eq!(stated.map(|text| time_allowed(text).as_millis()), [8800, 750, 300, 28800, 3800, 3800, 3800]);
    }
}
