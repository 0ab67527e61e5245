//! What a control plane needs beyond any node.

use std::time::Duration;

use kubewright_catalog::{Component, Version};
use kubewright_config::net::{parse_cidrs, parse_ip};
use kubewright_config::{ApiEndpoint, Arg, ClusterConfiguration, ExternalEtcd, NodeRegistration};
use kubewright_host::cri::Runtime;
use kubewright_host::http::{Client, Trust};
use kubewright_host::{disk, system, systemd};
use kubewright_render::paths;
use serde_json::Value;

use super::Preflight;
use crate::node::images::Pull;
use crate::{Context, Result, etcd};

const FEWEST_CPUS: usize = 2;
const LEAST_MEMORY_MB: u64 = 1700;
const OLDEST_EXTERNAL_ETCD: Version = Version::new(3, 4, 13);
const ETCD_REPLY_LIMIT: Duration = Duration::from_secs(10);

impl Preflight<'_> {
    /// The checks of a control plane. With `awaits_certificates`, those of an external etcd are still to be downloaded.
    pub fn control_plane(
        &mut self,
        cluster: &ClusterConfiguration,
        endpoint: &ApiEndpoint,
        awaits_certificates: bool,
    ) -> &mut Self {
        self.size();
        let api_port = u16::try_from(endpoint.bind_port).unwrap_or_default();
        if systemd::is_present() && systemd::unit("firewalld").is_ok_and(|unit| unit.active) {
            self.warn("Firewalld", &format!("firewalld is active: make sure that ports {api_port} and 10250 are open"));
        }
        let port = |args: &[Arg], default| {
            Arg::last_value(args, "secure-port").and_then(|port| port.parse().ok()).unwrap_or(default)
        };
        self.port_free(port(&cluster.api_server.component.extra_args, api_port));
        self.port_free(port(&cluster.scheduler.extra_args, 10259));
        self.port_free(port(&cluster.controller_manager.extra_args, 10257));
        for component in [Component::ApiServer, Component::ControllerManager, Component::Scheduler, Component::Etcd] {
            self.file_absent(&paths::manifest(component.name()));
        }
        self.network(cluster, &endpoint.advertise_address);
        match (&cluster.etcd.local, &cluster.etcd.external) {
            (_, Some(external)) if !awaits_certificates => self.external_etcd(external),
            (Some(local), None) => {
                self.port_free(etcd::CLIENT_PORT).port_free(etcd::PEER_PORT).folder_empty(&local.data_dir);
            }
            _ => {}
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

    fn external_etcd(&mut self, etcd: &ExternalEtcd) {
        let files = [&etcd.ca_file, &etcd.cert_file, &etcd.key_file];
        let missing: Vec<_> = files.into_iter().filter(|path| !path.is_empty() && !disk::exists(path)).collect();
        for path in &missing {
            self.error("ExternalEtcdClientCertificates", format!("{path} doesn't exist"));
        }
        let endpoints = if etcd.http_endpoints.is_empty() { &etcd.endpoints } else { &etcd.http_endpoints };
        for endpoint in endpoints.iter().filter(|_| missing.is_empty()) {
            match etcd_version(etcd, endpoint) {
                Ok(version) if version >= OLDEST_EXTERNAL_ETCD => {}
                Ok(version) => {
                    self.error("ExternalEtcdVersion", format!("{endpoint} is {version}, below {OLDEST_EXTERNAL_ETCD}"));
                }
                Err(error) => self.error("ExternalEtcdVersion", error.full_message()),
            }
        }
    }
}

fn etcd_version(etcd: &ExternalEtcd, endpoint: &str) -> Result<Version> {
    let read = |path: &String| (!path.is_empty()).then(|| disk::read(path)).transpose();
    let (authority, certificate, key) = (read(&etcd.ca_file)?, read(&etcd.cert_file)?, read(&etcd.key_file)?);
    let trust = authority.as_deref().map_or(Trust::System, Trust::Authority);
    let doing = format!("cannot ask etcd at {endpoint} for its version");
    let client = Client::new(trust, certificate.as_deref().zip(key.as_deref()), ETCD_REPLY_LIMIT).context(&doing)?;
    let reply = client.get(&format!("{}/version", endpoint.trim_end_matches('/'))).context(&doing)?;
    let reply: Value = serde_json::from_slice(&reply.body).context(&doing)?;
    reply["etcdserver"].as_str().and_then(|version| version.parse().ok()).context(doing)
}
