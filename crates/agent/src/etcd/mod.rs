//! The cluster's etcd: finding it, judging its quorum and changing its members.

mod data;
mod endpoints;
mod membership;
mod space;
mod survey;

use std::time::Duration;

use kubewright_host::etcd::{self, Client, Member, Tls};
use kubewright_host::poll;
use kubewright_model::{Context, Error, Result};

pub use data::EtcdData;
pub use endpoints::local_peer_url;
pub use membership::{Departure, Promotion};

pub const CLIENT_PORT: u16 = 2379;
pub const PEER_PORT: u16 = 2380;
const PATIENCE: Duration = Duration::from_secs(10);

/// An etcd cluster, reached through whichever of its voting members answers.
#[derive(Clone)]
pub struct Cluster {
    tls: Tls,
    urls: Vec<String>,
    patience: Duration,
}

/// Fails unless etcd keeps its quorum while the member of this node restarts.
pub fn require_spare(node: &str) -> Result<()> {
    let config = crate::local::config()?;
    if config.etcd.external.is_some() { Ok(()) } else { Cluster::local(&config)?.survey()?.require_spare(node) }
}

impl Cluster {
    /// The same cluster, with each operation repeated for this long while etcd cannot serve it. The default is 10 s.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// A client of a member that has just served a quorum read. A learner never does.
    pub fn client(&self) -> Result<Client> {
        self.persist("cannot reach a quorum of etcd", |_| false, |client| client.health().map(|()| client.clone()))
    }

    /// A client of its first endpoint, which may have no quorum behind it.
    pub fn first(&self) -> Result<Client> {
        Client::new(self.urls.first().context("etcd has no address")?, &self.tls).context("cannot reach etcd")
    }

    /// The members, as the first endpoint that answers knows them. It needs no quorum.
    pub fn members_as_known(&self) -> Vec<Member> {
        self.urls.iter().find_map(|url| Client::new(url, &self.tls).ok()?.members_as_known().ok()).unwrap_or_default()
    }

    /// The same cluster, reached through its other members too.
    #[must_use]
    pub fn with_peers(mut self) -> Self {
        let others = self.members_as_known().into_iter().flat_map(|member| member.client_urls);
        self.urls.extend(Vec::from_iter(others.filter(|url| !self.urls.contains(url))));
        self
    }

    /// The members, as a quorum confirms them.
    pub fn members(&self) -> Result<Vec<Member>> {
        self.persist("cannot list etcd's members", |_| false, Client::members)
    }

    /// Does `operation` at the first endpoint that can serve it, and starts over while none can or etcd's refusal is
    /// `passing`. An answer may be lost, so the operation must be safe to repeat.
    fn persist<T>(
        &self,
        doing: &str,
        passing: impl Fn(&etcd::Error) -> bool,
        operation: impl Fn(&Client) -> etcd::Result<T>,
    ) -> Result<T> {
        let clients: etcd::Result<Vec<_>> = self.urls.iter().map(|url| Client::new(url, &self.tls)).collect();
        let clients = clients.context(doing)?;
        let elsewhere = |error: &etcd::Error| error.is_transient() || error.says("not supported for learner");
        let mut faults = Vec::new();
        let outcome = poll::every(poll::INTERVAL * 2, self.patience, || {
            faults.clear();
            for client in &clients {
                match operation(client) {
                    Ok(value) => return Ok(Some(value)),
                    Err(etcd::Error::Interrupted(_)) => return Err(Error::Interrupted),
                    Err(error) if passing(&error) => {
                        faults = vec![error.to_string()];
                        break;
                    }
                    Err(error) if elsewhere(&error) => faults.push(error.to_string()),
                    Err(error) => return Err(error).context(doing),
                }
            }
            Ok(None)
        })?;
        faults.dedup();
        outcome.ok_or_else(|| Error::new(format!("{doing}: {}", faults.join("; "))))
    }
}
