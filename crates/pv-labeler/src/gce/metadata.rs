//! The metadata server: this machine's project and zone, and its service account's token.

use anyhow::{Context, Result};
use reqwest::Client;
use tokio::time::Instant;

use super::http::{self, CallError, Reply};

/// The address, and not the name, so that a broken cluster DNS does not stop admission.
const DEFAULT_HOST: &str = "169.254.169.254";
const SERVER: &str = "the metadata server";

/// A client of the metadata server. Making one sends nothing.
#[derive(Clone)]
pub struct Metadata {
    client: Client,
    host: String,
}

impl Metadata {
    /// Aims at `GCE_METADATA_HOST`, as Google's libraries do, or else at the standard address.
    pub fn from_environment() -> Result<Self> {
        let host = std::env::var("GCE_METADATA_HOST").ok().filter(|host| !host.is_empty());
        // It speaks plain HTTP, and tokens must not pass through a proxy.
        let client = http::client().no_proxy().tls_certs_only([]).build().context("cannot set up HTTP")?;
        Ok(Self { client, host: host.unwrap_or_else(|| DEFAULT_HOST.into()) })
    }

    pub async fn project(&self, deadline: Instant) -> Result<String, CallError> {
        self.text("project/project-id", deadline).await
    }

    pub async fn zone(&self, deadline: Instant) -> Result<String, CallError> {
        Ok(super::last_segment(&self.text("instance/zone", deadline).await?).to_owned())
    }

    pub(super) async fn get(&self, key: &str) -> Result<Reply, CallError> {
        let url = format!("http://{}/computeMetadata/v1/{key}", self.host);
        Reply::to(self.client.get(url).header("Metadata-Flavor", "Google"), SERVER).await
    }

    async fn text(&self, key: &str, deadline: Instant) -> Result<String, CallError> {
        let attempt = || async { Ok(String::from_utf8_lossy(self.get(key).await?.success()?).trim().to_owned()) };
        http::retry(SERVER, deadline, attempt).await
    }
}
