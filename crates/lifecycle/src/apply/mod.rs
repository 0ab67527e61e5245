//! Carries plans out, under the node's lock.

use kubewright_host::disk::Lock;

use crate::{Error, Result};

const LOCK: &str = "/run/kubewright.lock";

/// Keeps every other kubewright from changing this node until it is dropped.
pub fn lock() -> Result<Lock> {
    Lock::try_take(LOCK)?.ok_or_else(|| {
        Error::with_help("another kubewright is changing this node, so nothing was done", "wait until it has ended")
    })
}
