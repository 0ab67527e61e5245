//! What a restore must know of this host first. No API server is asked.

use std::collections::BTreeMap;
use std::net::{TcpStream, ToSocketAddrs};
use std::ops::ControlFlow;
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::net::{join_host_port, parse_endpoint};
use kubewright_host::{disk, system};
use kubewright_model::encryption::resource_of;
use kubewright_model::node::{config_of, endpoint_of};
use kubewright_model::parallel::at_once;
use kubewright_model::restore::{Progress, Seat};
use kubewright_model::settings::pod_flag;
use kubewright_model::{Context, Result};
use kubewright_planner::restore::{Standing, trust_of};
use kubewright_render::{PodView, paths};
use serde_json::Value;

use super::manifest;
use crate::disk::ThisDisk;
use crate::etcd::{Cluster, PEER_PORT};
use crate::local;

const CONNECT_LIMIT: Duration = Duration::from_secs(3);
/// They change by themselves all the time.
const RESTLESS: [&str; 3] = ["events", "leases.coordination.k8s.io", "apiserveripinfo"];

/// `name` and `address` are those by which the operator knows it.
pub fn standing(name: &str, address: &str) -> Result<Standing> {
    let (server, etcd, progress) =
        (manifest(Component::ApiServer)?, manifest(Component::Etcd)?, Progress::read(&ThisDisk)?);
    let is_bare = !disk::exists(paths::KUBELET_KUBECONFIG);
    let resolved = (address, 0).to_socket_addrs().into_iter().flatten().map(|it| it.ip());
    let own = resolved.into_iter().find(|it| system::addresses().is_ok_and(|own| own.contains(it)));
    let guessed = || own.or_else(|| system::default_address(false).ok()?).map(|it| it.to_string());
    let address = endpoint_of(&server).map(|it| it.advertise_address).filter(|_| !is_bare).or_else(guessed);
    let address = address.context("cannot tell at which address the others reach it")?;
    let flag = |name| pod_flag(&etcd, name).filter(|_| !is_bare).map(str::to_owned);
    let peer_url =
        flag("initial-advertise-peer-urls").unwrap_or(format!("https://{}", join_host_port(&address, PEER_PORT)));
    let seat =
        Seat { node: name.to_owned(), member: flag("name").unwrap_or(name.to_owned()), address, peer_url, is_bare };

    let config = config_of(&ThisDisk, &server);
    let has_external_etcd = server.is_object() && etcd.is_null() && config.etcd.external.is_some();
    let cluster =
        Cluster::local(&config).ok().filter(|_| !has_external_etcd).map(|it| it.with_patience(Duration::ZERO));
    let known = cluster
        .iter()
        .flat_map(Cluster::members_as_known)
        .filter_map(|it| Some((it.name, it.peer_urls.into_iter().next()?)));
    let mut members: BTreeMap<_, _> = known.collect();
    if members.is_empty() {
        let first = flag("initial-cluster").unwrap_or_default();
        members.extend(
            first.split(',').filter_map(|it| it.split_once('=')).map(|(name, url)| (name.to_owned(), url.to_owned())),
        );
    }
    Ok(Standing {
        authorities: local::authorities().unwrap_or_default(),
        trust: trust_of(&ThisDisk, &server),
        has_data: data_dir(&etcd).is_some_and(|folder| disk::exists(format!("{folder}/member"))),
        has_quorum: cluster.is_some_and(|it| it.client().is_ok()),
        seat,
        has_external_etcd,
        members,
        progress,
    })
}

/// Where etcd's Pod keeps its data on the node.
pub(super) fn data_dir(etcd: &Value) -> Option<String> {
    let view = PodView::new(Component::Etcd, etcd);
    view.look(&ThisDisk, view.flag("data-dir")?).host_path().map(str::to_owned)
}

/// The names of those whose URL takes a connection from here.
pub fn answering(urls: &BTreeMap<String, String>) -> Vec<String> {
    let answers = |url: &str| {
        let (host, port) = parse_endpoint(url.split_once("://")?.1)?;
        (host, port?).to_socket_addrs().ok()?.find(|place| TcpStream::connect_timeout(place, CONNECT_LIMIT).is_ok())
    };
    at_once(&Vec::from_iter(urls), |(name, url)| answers(url).map(|_| (*name).clone())).into_iter().flatten().collect()
}

/// How many objects of each resource were made, and how many changed, after a revision. It needs no quorum.
pub fn changes_since(revision: i64) -> Result<BTreeMap<String, [usize; 2]>> {
    let prefix = format!(
        "/{}/",
        pod_flag(&manifest(Component::ApiServer)?, "etcd-prefix").unwrap_or("registry").trim_matches('/')
    );
    let mut counts = BTreeMap::<_, [usize; 2]>::new();
    let scan = Cluster::of_this_node()?.first()?.keys(&prefix, |pair| {
        if pair.modified > revision {
            let resource = resource_of(&String::from_utf8_lossy(pair.key.get(prefix.len()..).unwrap_or_default()));
            let [made, changed] = counts.entry(resource).or_default();
            *if pair.created > revision { made } else { changed } += 1;
        }
        ControlFlow::<()>::Continue(())
    });
    counts.retain(|resource, _| !RESTLESS.contains(&resource.as_str()));
    scan.map(|_| counts).context("cannot read etcd")
}
