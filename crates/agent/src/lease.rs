//! The Lease that keeps a second operator out while a change rolls through the cluster.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kubewright_host::kube::{self, Api, Kind};
use kubewright_host::{disk, poll};
use kubewright_model::json::text;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Context, Error, Result};
use serde_json::{Value, json};

use crate::access::reachable_api;
use crate::local;

const NAME: &str = "kubewright-rollout";
/// Held as long as the Lease is. A Lease of this node's whose lock is free was left by a process that has died.
const LOCK: &str = "/run/kubewright-rollout.lock";
/// It must outlast the restart of the only API server that this node talks to.
const DURATION_SECONDS: i64 = 180;
const RENEW_EVERY: Duration = Duration::from_secs(5);

/// The cluster's rollout Lease, held by this process.
pub struct Lease<'a> {
    api: &'a Api,
    holder: String,
}

impl<'a> Lease<'a> {
    /// Takes the Lease, keeps it alive while `work` runs, and gives it back.
    pub fn hold<T>(api: &'a Api, node: &str, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let _lock = disk::Lock::try_take(LOCK)?.ok_or_else(|| in_progress(node))?;
        let lease = Self { api, holder: format!("{node}/{}", std::process::id()) };
        lease.write(|current| {
            current
                .and_then(|lease| live_holder(lease, Timestamp::now()))
                .filter(|holder| node_of(holder) != node)
                .map(in_progress)
        })?;
        let (done, waiting) = mpsc::channel::<()>();
        let result = thread::scope(|scope| {
            let lease = &lease;
            scope.spawn(move || {
                while waiting.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                    // The API server may be restarting. A loss shows at the renewal before the next node.
                    let _ = lease.renew();
                }
            });
            let result = work(lease);
            drop(done);
            result
        });
        // If this fails, the Lease runs out by itself.
        let _ = poll::uninterrupted(|| lease.release());
        result
    }

    /// Fails unless the Lease is still this process's.
    pub fn renew(&self) -> Result<()> {
        self.write(|current| {
            let holder = current.map_or("", |lease| text(lease, "/spec/holderIdentity"));
            (holder != self.holder)
                .then(|| Error::new(format!("the Lease {NAMESPACE}/{NAME} was deleted or taken over")))
        })
    }

    /// Writes this holder in, unless `objection` finds fault with what is there. The server refuses a stale write.
    fn write(&self, objection: impl Fn(Option<&Value>) -> Option<Error>) -> Result<()> {
        let lost_race = |error: &kube::Error| error.is_conflict() || error.is_already_exists();
        let attempt = || {
            let current = self.api.get(Kind::LEASE, NAMESPACE, NAME)?;
            if let Some(error) = objection(current.as_ref()) {
                return Ok(Err(error));
            }
            let mut lease = json!({
                "apiVersion": Kind::LEASE.api_version,
                "kind": Kind::LEASE.name,
                "metadata": {"name": NAME, "namespace": NAMESPACE},
                "spec": {
                    "holderIdentity": self.holder,
                    "leaseDurationSeconds": DURATION_SECONDS,
                    "renewTime": format!("{:.6}", Timestamp::now()),
                },
            });
            let Some(current) = current else { return self.api.create(&lease).map(|_| Ok(())) };
            lease["metadata"] = current["metadata"].clone();
            self.api.replace(&lease).map(|_| Ok(()))
        };
        poll::retry(RENEW_EVERY, lost_race, attempt).context(format!("cannot write the Lease {NAMESPACE}/{NAME}"))?
    }

    fn release(&self) -> Result<()> {
        self.renew()?;
        self.api.delete(Kind::LEASE, NAMESPACE, NAME).map(drop).context("cannot delete the Lease")
    }
}

/// Fails while somebody rolls a change through the cluster. A user who may not read the Lease, as a worker's
/// kubelet may not, is let through.
pub fn require_no_rollout(api: &Api, node: &str) -> Result<()> {
    let lease = match api.get(Kind::LEASE, NAMESPACE, NAME) {
        Err(error) if error.is_forbidden() => None,
        answer => answer.context(format!("cannot read the Lease {NAMESPACE}/{NAME}"))?,
    };
    refuse_if_held(lease, node)
}

/// [`require_no_rollout`], for a command that repairs: it goes on if no API server says that there is one.
pub fn respect_rollout() -> Result<()> {
    let api = reachable_api(Duration::ZERO).ok();
    let lease = api.and_then(|api| api.without_retries(RENEW_EVERY).get(Kind::LEASE, NAMESPACE, NAME).ok()?);
    refuse_if_held(lease, &local::name().unwrap_or_default())
}

fn refuse_if_held(lease: Option<Value>, node: &str) -> Result<()> {
    match lease.as_ref().and_then(|lease| live_holder(lease, Timestamp::now())) {
        Some(holder) if node_of(holder) != node || disk::Lock::try_take(LOCK)?.is_none() => Err(in_progress(holder)),
        _ => Ok(()),
    }
}

fn live_holder(lease: &Value, now: Timestamp) -> Option<&str> {
    let renewed: Timestamp = text(lease, "/spec/renewTime").parse().ok()?;
    let duration = SignedDuration::from_secs(lease["spec"]["leaseDurationSeconds"].as_i64()?);
    Some(text(lease, "/spec/holderIdentity"))
        .filter(|holder| !holder.is_empty() && now.duration_since(renewed) < duration)
}

fn node_of(holder: &str) -> &str {
    holder.split('/').next().unwrap_or(holder)
}

fn in_progress(holder: &str) -> Error {
    Error::with_help(
        format!("another operator is changing this cluster from {}, so nothing was changed", node_of(holder)),
        format!(
            "wait for that to end; if it has died, the Lease {NAMESPACE}/{NAME} runs out within {DURATION_SECONDS} s"
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_holds_until_it_runs_out() {
        let spec =
            json!({"holderIdentity": "a/1", "leaseDurationSeconds": 60, "renewTime": "2030-01-01T00:00:00.000000Z"});
        let holder_at = |time: &str| live_holder(&json!({"spec": spec}), time.parse().unwrap()).map(str::to_owned);
        assert_eq!(holder_at("2030-01-01T00:00:59Z").as_deref(), Some("a/1"));
        assert_eq!(holder_at("2029-12-31T23:00:00Z").as_deref(), Some("a/1"));
        assert_eq!(holder_at("2030-01-01T00:01:00Z"), None);
    }
}
