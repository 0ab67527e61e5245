//! The cluster's side of removing a node.

use std::net::{IpAddr, TcpStream};
use std::time::Duration;

use jiff::Timestamp;
use kubewright_agent::records::forget_node;
use kubewright_agent::{access, etcd};
use kubewright_config::DEFAULT_API_PORT;
use kubewright_config::net::{parse_endpoint, parse_ip};
use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll;
use kubewright_model::json::text;
use kubewright_model::node::object;
use kubewright_model::parallel::at_once;
use kubewright_model::stored::Stored;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_pki::Kubeconfig;
use serde_json::Value;

const SSH_PORT: u16 = 22;
const KUBELET_PORT: u16 = 10250;
const CONNECT_LIMIT: Duration = Duration::from_secs(3);
/// A kubelet renews its Lease every ten seconds.
const LEASE_SILENCE: Duration = Duration::from_secs(25);

/// It is asked from inside the cluster, which may reach a host that the operator does not.
pub(super) fn sign_of_life(api: &Api, name: &str, counts_ssh: bool, reporter: &dyn Reporter) -> Result<Option<String>> {
    let mut ports = vec![KUBELET_PORT, etcd::CLIENT_PORT, etcd::PEER_PORT, DEFAULT_API_PORT];
    ports.extend(counts_ssh.then_some(SSH_PORT));
    let places: Vec<_> =
        addresses(api, name)?.into_iter().flat_map(|address| ports.iter().map(move |port| (address, *port))).collect();
    let open =
        at_once(&places, |place| TcpStream::connect_timeout(&(*place).into(), CONNECT_LIMIT).ok().map(|_| *place));
    if let Some((address, port)) = open.into_iter().flatten().next() {
        return Ok(Some(format!("{address} answers on port {port}")));
    }
    let renewed = || -> Result<Option<Timestamp>> {
        let lease = api.get(Kind::LEASE, "kube-node-lease", name).context("cannot read its Lease")?;
        Ok(lease.and_then(|lease| text(&lease, "/spec/renewTime").parse().ok()))
    };
    let Some(last) = renewed()? else { return Ok(None) };
    let age = Duration::try_from(Timestamp::now().duration_since(last)).unwrap_or_default();
    reporter.progress(&format!("listening for the kubelet of {name}"));
    let again = poll::every(Duration::from_secs(1), LEASE_SILENCE.saturating_sub(age), || {
        renewed().map(|now| now.filter(|now| *now != last))
    })?;
    Ok(again.map(|_| "its kubelet has just renewed its Lease".to_owned()))
}

/// The Node goes last, so that a second run still finds its address.
pub(super) fn forget(api: &Api, name: &str, reporter: &dyn Reporter) -> Result<()> {
    let (cluster, addresses) = (Stored::read(api)?.cluster, addresses(api, name)?);
    if cluster.etcd.external.is_none() {
        let etcd = etcd::Cluster::find(api, &cluster)?.with_patience(Duration::from_secs(60));
        for member in etcd.members()? {
            // One that has never started has no name.
            let is_its = member.name == name
                || member.name.is_empty() && member.peer_urls.iter().any(|url| is_at(url, &addresses));
            if let Some(url) = member.peer_urls.first().filter(|_| is_its) {
                etcd.leave(url)?;
                reporter.step("remove", &format!("etcd no longer has the member {name}"));
            }
        }
    }
    mend_cluster_info(api, &addresses, &cluster.control_plane_endpoint)?;
    forget_node(api, name)?;
    api.delete(Kind::NODE, "", name).context(format!("cannot delete the Node {name}"))?;
    let is_gone =
        || Ok::<_, Error>(api.get(Kind::NODE, "", name).context("cannot read the Node")?.is_none().then_some(()));
    poll::until(Duration::from_secs(60), is_gone)?.context(format!("a finalizer holds the Node {name}"))
}

/// New nodes find the cluster by `cluster-info`. Where that names this node and not the endpoint, it gets the endpoint.
fn mend_cluster_info(api: &Api, addresses: &[IpAddr], endpoint: &str) -> Result<()> {
    let shared = access::node_api()?.server().to_owned();
    let mend = |map: &mut Value| {
        let Ok(mut published) = Kubeconfig::parse(text(map, "/data/kubeconfig")) else { return };
        if is_at(published.server(), addresses) && published.server() != shared && !endpoint.is_empty() {
            published.set_server(&shared);
            published.to_yaml().into_iter().for_each(|text| map["data"]["kubeconfig"] = text.into());
        }
    };
    api.update(Kind::CONFIG_MAP, "kube-public", "cluster-info", mend).map(drop).context("cannot update cluster-info")
}

fn addresses(api: &Api, name: &str) -> Result<Vec<IpAddr>> {
    let node = api.get(Kind::NODE, "", name).context(format!("cannot read the Node {name}"))?.unwrap_or_default();
    Ok(object::internal_addresses(&node).filter_map(parse_ip).collect())
}

fn is_at(url: &str, addresses: &[IpAddr]) -> bool {
    let host = parse_endpoint(url.trim_start_matches("https://")).and_then(|(host, _)| parse_ip(host));
    host.is_some_and(|host| addresses.contains(&host))
}
