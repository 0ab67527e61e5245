//! The metadata server, a `token-url` server (`/token`) and an OAuth server (`/oauth2/token`).

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::{LOCAL_ZONE, PROJECT, Shared, World};

/// The `token-body` that `/token` demands.
pub const TOKEN_BODY: &str = r#"{"projectNumber":1234,"location":"us-central1"}"#;

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/computeMetadata/v1/{*key}", get(metadata))
        .route("/token", post(exchange))
        .route("/oauth2/token", post(|State(world): State<Shared>| async move { oauth_token(&world) }))
}

impl World {
    pub(crate) fn accepts(&self, headers: &HeaderMap) -> bool {
        let token = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        token.is_some_and(|token| self.valid_tokens.contains(token))
    }

    fn issue(&mut self) -> String {
        self.tokens_issued += 1;
        let token = format!("issued-token-{}", self.tokens_issued);
        self.valid_tokens.insert(token.clone());
        token
    }
}

async fn metadata(State(world): State<Shared>, Path(key): Path<String>, headers: HeaderMap) -> Response {
    if headers.get("metadata-flavor").is_none_or(|flavor| flavor != "Google") {
        return (StatusCode::FORBIDDEN, "Missing Metadata-Flavor:Google header.").into_response();
    }
    let reply = match key.as_str() {
        "project/project-id" => PROJECT.into_response(),
        "instance/zone" => format!("projects/1234/zones/{LOCAL_ZONE}").into_response(),
        "instance/service-accounts/default/token" => oauth_token(&world).into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    };
    ([("metadata-flavor", "Google")], reply).into_response()
}

fn oauth_token(world: &Shared) -> Json<Value> {
    Json(json!({"access_token": world.lock().issue(), "expires_in": 3599, "token_type": "Bearer"}))
}

async fn exchange(State(world): State<Shared>, headers: HeaderMap, body: String) -> Response {
    let mut world = world.lock();
    if !world.accepts(&headers) || body != TOKEN_BODY {
        return StatusCode::FORBIDDEN.into_response();
    }
    // From here on only the exchanged token works, which shows that the client uses it.
    world.valid_tokens.clear();
    Json(json!({"accessToken": world.issue(), "expireTime": "2999-01-01T00:00:00Z"})).into_response()
}
