//! The three calls to the Compute API.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use anyhow::Context;
use kubewright_gce_conf::GceConf;
use reqwest::{Client, StatusCode, Url};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::http::{self, CallError, Reply};
use super::token::Tokens;
use super::{Metadata, last_segment};
use crate::metrics::Metrics;

const DEFAULT_ENDPOINT: &str = "https://compute.googleapis.com/compute/v1/";
const SERVER: &str = "the Compute API";
/// Over HTTP/1.1 each call holds a socket and its buffers, so this bounds both memory and file descriptors.
const MAX_CALLS_IN_FLIGHT: usize = 384;
/// Stops a server that pages for ever.
const MAX_PAGES: usize = 1000;

/// Where a disk lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Zone(String),
    Region(String),
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zone(zone) => write!(out, "zone {zone}"),
            Self::Region(region) => write!(out, "region {region}"),
        }
    }
}

/// A client of the Compute API.
pub struct Compute {
    client: Client,
    endpoint: Url,
    tokens: Tokens,
    slots: Semaphore,
    metrics: Arc<Metrics>,
}

impl Compute {
    pub fn new(conf: &GceConf, metadata: Metadata, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        let endpoint = conf.api_endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT).trim_end_matches('/');
        // Older files end the endpoint in `projects/`.
        let endpoint = http::url_setting("api-endpoint", endpoint.strip_suffix("/projects").unwrap_or(endpoint))?;
        let client = http::client().build().context("cannot set up HTTPS: does the image hold CA certificates?")?;
        let tokens = Tokens::new(conf, metadata, client.clone())?;
        Ok(Self { client, endpoint, tokens, slots: Semaphore::new(MAX_CALLS_IN_FLIGHT), metrics })
    }

    /// Where its tokens come from, for the log.
    pub fn token_source(&self) -> &'static str {
        self.tokens.source_name()
    }

    /// Every zone of a region. The API's own filter is not reliable on `region`, so this one filters.
    pub async fn zones(&self, project: &str, region: &str, deadline: Instant) -> Result<BTreeSet<String>, CallError> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Page {
            items: Vec<Zone>,
            next_page_token: String,
        }
        #[derive(Deserialize)]
        struct Zone {
            name: String,
            region: String,
        }
        let mut zones = BTreeSet::new();
        let mut url = self.url(&[project, "zones"]);
        for _ in 0..MAX_PAGES {
            let page: Page = self.get(&url, "compute.zones.list", deadline).await?.json()?;
            zones.extend(
                page.items.into_iter().filter(|zone| last_segment(&zone.region) == region).map(|zone| zone.name),
            );
            if page.next_page_token.is_empty() {
                return Ok(zones);
            }
            url.query_pairs_mut().clear().append_pair("pageToken", &page.next_page_token);
        }
        Err(CallError::permanent(format!("{SERVER} listed more than {MAX_PAGES} pages of zones")))
    }

    /// The zones that hold a disk, or `None` if the API says that there is no such disk in that place.
    pub async fn disk_zones(
        &self,
        project: &str,
        place: &Place,
        name: &str,
        deadline: Instant,
    ) -> Result<Option<BTreeSet<String>>, CallError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Disk {
            zone: Option<String>,
            #[serde(default)]
            replica_zones: Vec<String>,
        }
        let url = match place {
            Place::Zone(zone) => self.url(&[project, "zones", zone, "disks", name]),
            Place::Region(region) => self.url(&[project, "regions", region, "disks", name]),
        };
        let reply = self.get(&url, "compute.disks.get", deadline).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return not_found_for_another_reason(&reply, project).map_or(Ok(None), Err);
        }
        let disk: Disk = reply.json()?;
        let links = if disk.replica_zones.is_empty() { Vec::from_iter(disk.zone) } else { disk.replica_zones };
        if links.is_empty() {
            return Err(CallError::permanent(format!("{SERVER} described the disk without a zone")));
        }
        Ok(Some(links.iter().map(|link| last_segment(link).to_owned()).collect()))
    }

    fn url(&self, under_projects: &[&str]) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("projects").extend(under_projects);
        }
        url
    }

    /// Gives a success or a 404.
    async fn get(&self, url: &Url, permission: &str, deadline: Instant) -> Result<Reply, CallError> {
        http::retry(SERVER, deadline, || async {
            let mut reply = self.send(url).await?;
            if reply.status == StatusCode::UNAUTHORIZED {
                reply = self.send(url).await?;
            }
            match reply.status {
                status if status.is_success() || status == StatusCode::NOT_FOUND => Ok(reply),
                StatusCode::FORBIDDEN if !reply.is_rate_limit() => {
                    Err(reply.failure().advise(&format!("the labeller's service account needs {permission}")))
                }
                _ => Err(reply.failure()),
            }
        })
        .await
    }

    async fn send(&self, url: &Url) -> Result<Reply, CallError> {
        let headers = self.tokens.headers().await?;
        let slot = self.slots.acquire().await;
        let reply = Reply::to(self.client.get(url.clone()).headers(headers.clone()), SERVER).await;
        drop(slot);
        self.metrics.count_compute_call(reply.as_ref().map_or("none", |reply| reply.status.as_str()));
        if reply.as_ref().is_ok_and(|reply| reply.status == StatusCode::UNAUTHORIZED) {
            self.tokens.forget(&headers).await;
        }
        reply
    }
}

/// A wrong project and a wrong endpoint also give 404, and say nothing about the disk.
fn not_found_for_another_reason(reply: &Reply, project: &str) -> Option<CallError> {
    if reply.api_error().message.contains(&format!("'projects/{project}'")) {
        Some(reply.failure().advise("check `project-id`"))
    } else if reply.body.trim_ascii_start().starts_with(b"<") {
        Some(reply.failure().advise("with a web page: check `api-endpoint`"))
    } else {
        None
    }
}
