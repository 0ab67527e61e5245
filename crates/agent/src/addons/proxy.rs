//! When kube-proxy may be replaced.
//!
//! With nftables it empties the chain of an endpoint that goes, and deletes that only at its next sync. A new
//! kube-proxy takes a chain that it finds to be right. So if it starts after an API server has come back, and before the
//! old one has heard of that, the node's Pods cannot reach that server for good.

use std::net::{IpAddr, TcpStream};
use std::time::Duration;

use jiff::Timestamp;
use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll;
use kubewright_model::files::Content;
use kubewright_model::json::{items, text};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Error, Reporter, Result};

const SLICE: Kind<'static> = Kind::new("discovery.k8s.io/v1", "EndpointSlice");
const SERVICE: Kind<'static> = Kind::new("v1", "Service");
/// By then a client has ended its longest pause between two tries.
const RECONNECTED: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(250);

/// Waits until the old kube-proxies know the API servers as they now are.
pub(crate) fn await_sync(api: &Api, reporter: &dyn Reporter) -> Result<()> {
    let get = |kind, namespace, name| api.get(kind, namespace, name).ok().flatten().unwrap_or_default();
    let slice = get(SLICE, "default", "kubernetes");
    let times = items(&slice, "/metadata/managedFields").iter().filter_map(|it| text(it, "/time").parse().ok());
    let since = times.max().map_or(RECONNECTED, |changed| Timestamp::now().duration_since(changed).unsigned_abs());
    let config = text(&get(Kind::CONFIG_MAP, NAMESPACE, "kube-proxy"), "/data/config.conf").to_owned();
    if since >= RECONNECTED || Content::from(config).yaml()["mode"] != "nftables" {
        return Ok(());
    }
    // Only this node's own can be seen from here. The others have lost their watch if the one API server was away.
    let has_others = api.list(Kind::POD, NAMESPACE, "k8s-app=kube-proxy", "").is_ok_and(|pods| pods.len() > 1);
    let needs_time = has_others && items(&slice, "/endpoints").len() == 1;
    let address = text(&get(SERVICE, "default", "kubernetes"), "/spec/clusterIP").parse::<IpAddr>();
    let is_served = || address.iter().all(|it| TcpStream::connect_timeout(&(*it, 443).into(), PAUSE).is_ok());
    let look = || {
        reporter.progress("waiting for kube-proxy to hear that the API server is back");
        Ok::<_, Error>((!needs_time && is_served()).then_some(()))
    };
    poll::every(PAUSE, RECONNECTED.saturating_sub(since), look).map(drop)
}
