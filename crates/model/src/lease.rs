//! The Lease that keeps a second operator out while a change rolls through the cluster: who may write it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::json::text;
use crate::objects::{Kind, NAMESPACE};
use crate::{Error, Result};

pub const NAME: &str = "kubewright-rollout";
/// It must outlast the restart of the only API server that the operator talks to.
const DURATION_SECONDS: i64 = 180;

/// The Lease with `holder` in it, unless another node's operator has it. A node keeps its own second operator out.
pub fn taken(current: Option<&Value>, holder: &str, now: Timestamp) -> Result<Value> {
    match current.and_then(|lease| live_holder(lease, now)) {
        Some(other) if node_of(other) != node_of(holder) => Err(in_progress(other)),
        _ => Ok(held(current, holder, now)),
    }
}

/// The Lease with a new time, unless it is no longer that of `holder`.
pub fn renewed(current: Option<&Value>, holder: &str, now: Timestamp) -> Result<Value> {
    let is_own = current.is_some_and(|lease| text(lease, "/spec/holderIdentity") == holder);
    let lost = || Error::new(format!("the Lease {NAMESPACE}/{NAME} was deleted or taken over"));
    is_own.then(|| held(current, holder, now)).ok_or_else(lost)
}

/// It keeps the `resourceVersion`, so the server refuses it if somebody has written since.
fn held(current: Option<&Value>, holder: &str, now: Timestamp) -> Value {
    json!({
        "apiVersion": Kind::LEASE.api_version,
        "kind": Kind::LEASE.name,
        "metadata": current.map_or_else(|| json!({"name": NAME, "namespace": NAMESPACE}), |it| it["metadata"].clone()),
        "spec": {"holderIdentity": holder, "leaseDurationSeconds": DURATION_SECONDS, "renewTime": format!("{now:.6}")},
    })
}

/// Its holder, unless it has run out.
pub fn live_holder(lease: &Value, now: Timestamp) -> Option<&str> {
    let renewed: Timestamp = text(lease, "/spec/renewTime").parse().ok()?;
    let duration = SignedDuration::from_secs(lease["spec"]["leaseDurationSeconds"].as_i64()?);
    Some(text(lease, "/spec/holderIdentity"))
        .filter(|holder| !holder.is_empty() && now.duration_since(renewed) < duration)
}

/// The node that a holder runs on.
pub fn node_of(holder: &str) -> &str {
    holder.split('/').next().unwrap_or(holder)
}

/// What a second operator is told.
pub fn in_progress(holder: &str) -> Error {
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
