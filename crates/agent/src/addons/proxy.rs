//! When kube-proxy may be replaced.
//!
//! With nftables it empties the chain of an endpoint that goes, and deletes that only at its next sync. A new
//! kube-proxy takes a chain that it finds to be right. So if it starts after an API server has come back, and before the
//! old one has heard of that, the node's Pods cannot reach that server for good.

use std::net::ToSocketAddrs;
use std::time::Duration;

use jiff::Timestamp;
use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll;
use kubewright_model::files::Content;
use kubewright_model::json::{items, text};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Reporter, Result};
use serde_json::Value;

/// By then a client has ended its longest pause between two tries.
const RECONNECTED: Duration = Duration::from_secs(60);

/// The slice in which the API servers publish their addresses, or null.
pub(crate) fn servers(api: &Api) -> Value {
    api.get(Kind::ENDPOINT_SLICE, "default", "kubernetes").ok().flatten().unwrap_or_default()
}

/// Waits until the old kube-proxies know the API servers as they now are. They may not if they talk to just one of
/// several: behind a balancer they hear at once, and a lone server's address is never withdrawn.
pub(crate) fn await_sync(api: &Api, reporter: &dyn Reporter) -> Result<()> {
    let slice = servers(api);
    let times = items(&slice, "/metadata/managedFields").iter().filter_map(|it| text(it, "/time").parse().ok());
    let since = times.max().map_or(RECONNECTED, |changed| Timestamp::now().duration_since(changed).unsigned_abs());
    if since >= RECONNECTED || items(&slice, "/endpoints").len() < 2 {
        return Ok(());
    }
    let settings = api.get(Kind::CONFIG_MAP, NAMESPACE, "kube-proxy").ok().flatten().unwrap_or_default();
    if !is_exposed(&settings, &slice) {
        return Ok(());
    }
    reporter.progress("waiting for kube-proxy to hear that the API server is back");
    Ok(poll::sleep(RECONNECTED.saturating_sub(since))?)
}

fn is_exposed(settings: &Value, slice: &Value) -> bool {
    let file = |name| Content::from(text(&settings["data"][name], "").to_owned()).yaml();
    let kubeconfig = file("kubeconfig.conf");
    let server = text(&kubeconfig, "/clusters/0/cluster/server").trim_start_matches("https://");
    let is_own = |it: std::net::SocketAddr| {
        slice["ports"][0]["port"] == it.port()
            && items(slice, "/endpoints").iter().any(|own| text(own, "/addresses/0").parse() == Ok(it.ip()))
    };
    file("config.conf")["mode"] == "nftables" && server.to_socket_addrs().into_iter().flatten().any(is_own)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_nftables_behind_no_balancer_is_waited_for() {
        let endpoints = ["10.0.0.1", "10.0.0.2"].map(|address| json!({"addresses": [address]}));
        let slice = json!({"endpoints": endpoints, "ports": [{"port": 6443}]});
        let exposed = |(mode, server)| {
            let kubeconfig = format!("clusters: [{{cluster: {{server: 'https://{server}'}}}}]");
            is_exposed(
                &json!({"data": {"config.conf": format!("mode: {mode}"), "kubeconfig.conf": kubeconfig}}),
                &slice,
            )
        };
        assert!(exposed(("nftables", "10.0.0.2:6443")));
        let safe = [("iptables", "10.0.0.2:6443"), ("nftables", "10.0.0.9:6443"), ("nftables", "10.0.0.2:8443")];
        assert_eq!(safe.map(exposed), [false; 3]);
    }
}
