//! The Lease that keeps a second operator out while a change rolls through the cluster.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use kubewright_host::kube::{self, Api, Kind};
use kubewright_host::{disk, poll, system};
use kubewright_model::lease::{self, NAME, in_progress, live_holder, node_of};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Context, Error, Result};
use serde_json::Value;

use crate::access::reachable_api;
use crate::local;

/// Held as long as the Lease is. A Lease of this node's whose lock is free was left by a process that has died.
const LOCK: &str = "/run/kubewright-rollout.lock";
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const RENEW_EVERY: Duration = Duration::from_secs(5);

static WORKS_FOR_OPERATOR: AtomicBool = AtomicBool::new(false);

/// Keeps other operators off this control plane, and its own commands from changing it. It needs no API server.
pub fn lock_out_others(node: &str) -> Result<disk::Lock> {
    // The connection of an operator that was just killed takes a moment to end, and a look at the lock holds it too.
    poll::until(LOCK_PATIENCE, || Ok::<_, Error>(disk::Lock::try_take(LOCK)?))?.ok_or_else(|| locked(node))
}

/// Says that this process does a step for whoever holds that lock.
pub fn work_for_operator() {
    WORKS_FOR_OPERATOR.store(true, Ordering::Relaxed);
}

fn locked(node: &str) -> Error {
    Error::with_help(
        format!("another operator is changing this cluster and holds {node}, so nothing was changed"),
        "wait for that to end; one that has lost its connection is let go within two minutes",
    )
}

/// The cluster's rollout Lease, held by this process.
pub struct Lease<'a> {
    api: &'a Api,
    holder: String,
}

impl<'a> Lease<'a> {
    /// Takes the Lease, keeps it alive while `work` runs, and gives it back.
    pub fn hold<T>(api: &'a Api, node: &str, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let _lock = lock_out_others(node)?;
        let held = Self { api, holder: format!("{node}/{}", std::process::id()) };
        held.write(lease::taken)?;
        let (done, waiting) = mpsc::channel::<()>();
        let result = thread::scope(|scope| {
            let lease = &held;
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
        let _ = poll::uninterrupted(|| held.release());
        result
    }

    /// Fails unless the Lease is still this process's.
    pub fn renew(&self) -> Result<()> {
        self.write(lease::renewed)
    }

    fn write(&self, next: fn(Option<&Value>, &str, Timestamp) -> Result<Value>) -> Result<()> {
        let lost_race = |error: &kube::Error| error.is_conflict() || error.is_already_exists();
        let attempt = || {
            let current = self.api.get(Kind::LEASE, NAMESPACE, NAME)?;
            match next(current.as_ref(), &self.holder, Timestamp::now()) {
                Ok(lease) if current.is_some() => self.api.replace(&lease).map(|_| Ok(())),
                Ok(lease) => self.api.create(&lease).map(|_| Ok(())),
                Err(objection) => Ok(Err(objection)),
            }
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
    let is_locked =
        || system::uid() == 0 && disk::exists(LOCK) && disk::Lock::try_take(LOCK).is_ok_and(|it| it.is_none());
    match lease.as_ref().and_then(|lease| live_holder(lease, Timestamp::now())) {
        Some(holder) if node_of(holder) != node || is_locked() => Err(in_progress(holder)),
        _ if !WORKS_FOR_OPERATOR.load(Ordering::Relaxed) && is_locked() => Err(locked(node)),
        _ => Ok(()),
    }
}
