//! What a control plane needs beyond any node.

use std::net::{IpAddr, Ipv4Addr};

use kubewright_catalog::Component;
use kubewright_config::net::{parse_cidrs, parse_ip, split_host_port};
use kubewright_config::{ClusterConfiguration, NodeRegistration};
use kubewright_host::cri::Runtime;
use kubewright_host::{system, systemd};
use kubewright_model::Result;
use kubewright_render::{Quirk, Renderer, paths};

use super::Preflight;
use crate::etcd;
use crate::node::images::Pull;

const FEWEST_CPUS: usize = 2;
const LEAST_MEMORY_MB: u64 = 1700;

/// How a control plane comes to its cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    First,
    Joining,
    /// An external etcd's certificates are among those that it will download.
    JoiningWithDownload,
}

impl Preflight<'_> {
    /// The checks of a control plane.
    pub fn control_plane(&mut self, node: &Renderer<'_>, arrival: Arrival) -> &mut Self {
        let (cluster, endpoint) = (&node.cluster, &node.node.endpoint);
        self.size();
        if systemd::is_present() && systemd::unit("firewalld").is_ok_and(|unit| unit.active) {
            let port = endpoint.bind_port;
            self.warn("Firewalld", &format!("firewalld is active: make sure that ports {port} and 10250 are open"));
        }
        for (port, addresses) in listeners(node) {
            self.port_free_at(&addresses, port);
        }
        for component in [Component::ApiServer, Component::ControllerManager, Component::Scheduler, Component::Etcd] {
            self.file_absent(&paths::manifest(component.name()));
        }
        self.network(cluster, &endpoint.advertise_address);
        match (&cluster.etcd.local, &cluster.etcd.external) {
            (Some(local), None) => drop(self.folder_empty(&local.data_dir)),
            (_, Some(etcd)) if arrival == Arrival::JoiningWithDownload || !self.external_etcd_files(etcd) => {}
            (_, Some(etcd)) if arrival == Arrival::First => self.require_external_etcd(etcd, &node.version),
            (_, Some(etcd)) => self.advise_on_external_etcd(etcd, &node.version),
            (None, None) => {}
        }
        self
    }

    /// Pulls the images that the node's policy asks for, and finishes.
    pub fn images(
        &mut self,
        runtime: &Runtime,
        node: &NodeRegistration,
        images: &[String],
        dry_run: bool,
    ) -> Result<()> {
        let reporter = self.reporter;
        if dry_run {
            reporter.step("preflight", &format!("Would pull those of these that are missing: {}", images.join(", ")));
            return Ok(());
        }
        reporter.step("preflight", "Pulling images required for setting up a Kubernetes cluster");
        let pull = Pull { policy: &node.image_pull_policy, serial: node.image_pull_serial, phase: "preflight" };
        for failure in pull.images(runtime, images, reporter)? {
            self.error("ImagePull", failure);
        }
        self.finish()
    }

    fn size(&mut self) {
        let cpus = system::cpus();
        if cpus < FEWEST_CPUS {
            self.error(
                "NumCPU",
                format!("the number of available CPUs {cpus} is less than the required {FEWEST_CPUS}"),
            );
        }
        if let Some(memory) = system::memory().ok().map(|bytes| bytes >> 20).filter(|mb| *mb < LEAST_MEMORY_MB) {
            self.error("Mem", format!("the system RAM ({memory} MB) is less than the minimum {LEAST_MEMORY_MB} MB"));
        }
    }

    fn network(&mut self, cluster: &ClusterConfiguration, address: &str) {
        self.direct_route(address);
        self.direct_routes_to_subnets(&cluster.networking.service_subnet);
        self.direct_routes_to_subnets(&cluster.networking.pod_subnet);
        let services = parse_cidrs(&cluster.networking.service_subnet).unwrap_or_default();
        let addresses: Vec<_> = services.iter().map(|subnet| subnet.addr()).chain(parse_ip(address)).collect();
        for ipv6 in [false, true] {
            if addresses.iter().any(|address| address.is_ipv6() == ipv6) {
                self.forwarding(ipv6);
            }
        }
    }
}

/// Each port of the control plane, and the addresses at which it must be free.
fn listeners(node: &Renderer<'_>) -> Vec<(u16, Vec<IpAddr>)> {
    let anywhere = IpAddr::from(Ipv4Addr::UNSPECIFIED);
    let address = |host: &str| parse_ip(host).filter(|_| node.has(Quirk::ChecksPortsAtAddress)).unwrap_or(anywhere);
    let api_port = u16::try_from(node.node.endpoint.bind_port).unwrap_or_default();
    let mut found = Vec::new();
    for (component, default) in
        [(Component::ApiServer, api_port), (Component::Scheduler, 10259), (Component::ControllerManager, 10257)]
    {
        let port = node.flag_value(component, "secure-port").and_then(|port| port.parse().ok()).unwrap_or(default);
        found.push((port, vec![address(&node.flag_value(component, "bind-address").unwrap_or_default())]));
    }
    if node.cluster.etcd.external.is_none() {
        for (port, flag) in [(etcd::CLIENT_PORT, "listen-client-urls"), (etcd::PEER_PORT, "listen-peer-urls")] {
            let urls = node.flag_value(Component::Etcd, flag).unwrap_or_default();
            let hosts = urls.split(',').map(|url| split_host_port(url.split_once("://")?.1).map(|(host, _)| host));
            found.push((port, hosts.map(|host| address(host.unwrap_or_default())).collect()));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::Version;
    use kubewright_config::{Arg, Documents};
    use kubewright_render::{HostFacts, NodeSettings, UnknownDisk};

    use super::*;

    #[test]
    fn from_1_37_a_port_need_only_be_free_where_its_component_listens() {
        let addresses = |minor, port| {
            let (documents, version) = (Documents::default(), Version::new(1, minor, 0));
            let host = HostFacts { default_address: parse_ip("192.0.2.11"), ..HostFacts::default() };
            let mut node = Renderer::new(&documents, NodeSettings::of(&documents), &version, host, &UnknownDisk);
            node.cluster.value.api_server.component.extra_args.push(Arg::new("bind-address", "192.0.2.12"));
            let (_, addresses) = listeners(&node).into_iter().find(|(own, _)| *own == port).unwrap();
            addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
        };
        let at_37 = [6443, 10259, 2379, 2380].map(|port| addresses(37, port));
        assert_eq!(at_37, ["192.0.2.12", "127.0.0.1", "127.0.0.1 192.0.2.11", "192.0.2.11"]);
        assert_eq!([6443, 2380].map(|port| addresses(36, port)), ["0.0.0.0"; 2]);
    }
}
