//! When kube-proxy may be replaced.
//!
//! With nftables it empties the chain of an endpoint that goes, and deletes that only at its next sync. A new
//! kube-proxy takes a chain that it finds to be right. So if it starts after an API server has come back, and before the
//! old one has heard of that, the node's Pods cannot reach that server for good.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll::{self, Deadline};
use kubewright_model::files::Content;
use kubewright_model::json::{items, text};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Error, Reporter, Result};
use serde_json::Value;

use super::is_ready;

const SLICE: Kind<'static> = Kind::new("discovery.k8s.io/v1", "EndpointSlice");
/// By then a client has ended its longest pause between two tries.
const RECONNECTED: Duration = Duration::from_secs(60);
const ANSWER_LIMIT: Duration = Duration::from_secs(3);
const HEALTH_PORT: &str = "10256";

/// Waits until each kube-proxy has synced since the API servers last changed. One that cannot tell is given the time.
pub(crate) fn await_sync(api: &Api, reporter: &dyn Reporter) -> Result<()> {
    let slice = api.get(SLICE, "default", "kubernetes").ok().flatten().unwrap_or_default();
    let times = items(&slice, "/metadata/managedFields").iter().filter_map(|it| text(it, "/time").parse().ok());
    let Some(changed) = times.max() else { return Ok(()) };
    let since = || Timestamp::now().duration_since(changed);
    let limit = RECONNECTED.saturating_sub(since().unsigned_abs());
    let Some(port) = (!limit.is_zero()).then(|| health_port(api)).flatten() else { return Ok(()) };
    let (end, quick) = (Deadline::after(limit), api.without_retries(ANSWER_LIMIT));
    let pods = api.list(Kind::POD, NAMESPACE, "k8s-app=kube-proxy", "").unwrap_or_default();
    for name in pods.iter().filter(|pod| is_ready(pod)).map(|pod| text(pod, "/metadata/name")) {
        let path = format!("/api/v1/namespaces/{NAMESPACE}/pods/{name}:{port}/proxy/healthz");
        poll::every(Duration::from_millis(250), limit, || {
            reporter.progress(&format!("waiting for {name} to hear that the API server is back"));
            let has_synced =
                || quick.get_text(&path).ok().and_then(|it| age_of_sync(&it)).is_some_and(|age| age < since());
            Ok::<_, Error>((end.has_passed() || has_synced()).then_some(()))
        })?;
    }
    Ok(())
}

/// `None` unless it uses nftables.
fn health_port(api: &Api) -> Option<String> {
    let map = api.get(Kind::CONFIG_MAP, NAMESPACE, "kube-proxy").ok()??;
    let config = Content::from(text(&map, "/data/config.conf").to_owned()).yaml();
    let port = text(&config, "/healthzBindAddress").rsplit_once(':').map_or(HEALTH_PORT, |(_, port)| port);
    (config["mode"] == "nftables").then(|| port.to_owned())
}

/// By its own node's clock.
fn age_of_sync(health: &str) -> Option<SignedDuration> {
    let health: Value = serde_json::from_str(health).ok()?;
    // Older releases give Go's own form, such as `2025-01-02 03:04:05.6 +0000 UTC m=+7.8`.
    let time = |field: &str| {
        health[field]
            .as_str()?
            .split(' ')
            .take(3)
            .collect::<Vec<_>>()
            .join(" ")
            .replace(" +", "+")
            .replace(" -", "-")
            .parse::<Timestamp>()
            .ok()
    };
    Some(time("currentTime")?.duration_since(time("lastUpdated")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_age_of_a_sync_is_read_in_both_of_kube_proxys_forms() {
        for health in [
            r#"{"lastUpdated": "2025-01-02T03:04:05.5Z", "currentTime": "2025-01-02T03:04:12Z"}"#,
            r#"{"lastUpdated": "2025-01-02 03:04:05.5 -0700 MST m=+1.5","currentTime": "2025-01-02 03:04:12 -0700 MST m=+8.0"}"#,
        ] {
            assert_eq!(age_of_sync(health), Some(SignedDuration::from_millis(6500)), "{health}");
        }
        assert_eq!(age_of_sync("ok"), None);
    }
}
