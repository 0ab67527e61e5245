//! Validation of `ClusterConfiguration`.

use kubewright_catalog::Release;

use super::{Validator, gates, subnets};
use crate::net::{is_dns_subdomain, parse_endpoint, parse_ip, split_host_port};
use crate::{ClusterConfiguration, ExternalEtcd};

type Cluster<'a> = Validator<'a, ClusterConfiguration>;

const ALGORITHMS: [&str; 5] = ["RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256", "ECDSA-P384"];
/// The first release whose kubeadm makes P-384 keys.
const P384_SINCE: u16 = 34;

pub(super) fn validate(v: &mut Cluster<'_>, release: Release) {
    let cluster = &v.doc.value;
    v.version("kubernetesVersion", &cluster.kubernetes_version, super::REFUSED);
    v.absolute("certificatesDir", &cluster.certificates_dir);
    repository(v, "imageRepository", &cluster.image_repository);
    repository(v, "dns.imageRepository", &cluster.dns.image_repository);
    names(v, "apiServer.certSANs", &cluster.api_server.cert_sans);
    v.flags("apiServer.extraArgs", &cluster.api_server.component.extra_args);
    v.flags("controllerManager.extraArgs", &cluster.controller_manager.extra_args);
    v.flags("scheduler.extraArgs", &cluster.scheduler.extra_args);
    let known = |name: &&str| *name != "ECDSA-P384" || release.minor().0 >= P384_SINCE;
    v.one_of(
        "encryptionAlgorithm",
        &cluster.encryption_algorithm,
        &Vec::from_iter(ALGORITHMS.into_iter().filter(known)),
    );
    let endpoint = &cluster.control_plane_endpoint;
    if !endpoint.is_empty() && parse_endpoint(endpoint).is_none() {
        let help = "write an IP address or a lower-case DNS name, with an optional `:port` and no scheme";
        v.refuse("controlPlaneEndpoint", format!("is not a host and port: {endpoint}"), help);
    }
    if !is_dns_subdomain(&cluster.networking.dns_domain) {
        let problem = format!("is not a DNS name: {}", cluster.networking.dns_domain);
        v.refuse(
            "networking.dnsDomain",
            problem,
            "use lower-case letters, digits, `-` and `.`, with no dot at the end",
        );
    }
    gates::validate(v, release);
    subnets::validate(v, release);
    match (&cluster.etcd.local, &cluster.etcd.external) {
        (Some(_), Some(_)) => v.refuse("etcd", "has both `local` and `external`", "keep one of them"),
        (Some(local), None) => {
            v.absolute("etcd.local.dataDir", &local.data_dir);
            v.flags("etcd.local.extraArgs", &local.extra_args);
            names(v, "etcd.local.serverCertSANs", &local.server_cert_sans);
            names(v, "etcd.local.peerCertSANs", &local.peer_cert_sans);
            repository(v, "etcd.local.imageRepository", &local.image_repository);
        }
        (None, Some(external)) => external_etcd(v, external),
        (None, None) => {}
    }
}

fn names(v: &mut Cluster<'_>, path: &str, names: &[String]) {
    for (index, name) in names.iter().enumerate() {
        if parse_ip(name).is_none() && !is_dns_subdomain(name.strip_prefix("*.").unwrap_or(name)) {
            let help = "write one IP address or lower-case DNS name in each item, with no port or scheme";
            v.refuse(format!("{path}[{index}]"), format!("is not a name that a certificate can hold: {name}"), help);
        }
    }
}

fn repository(v: &mut Cluster<'_>, path: &str, repository: &str) {
    if !repository.is_empty() && !is_repository(repository) {
        let help = "write a registry and an optional lower-case path, with no scheme, tag or final `/`";
        v.refuse(path, format!("is not an image repository: {repository}"), help);
    }
}

fn is_repository(text: &str) -> bool {
    let is_segment = |segment: &str| {
        let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_joint = |joint: &str| matches!(joint, "." | "_" | "__") || joint.bytes().all(|byte| byte == b'-');
        segment.starts_with(is_word) && segment.ends_with(is_word) && segment.split(is_word).all(is_joint)
    };
    let is_registry = |registry: &str| {
        let (host, port) = split_host_port(registry).unwrap_or((registry, "0"));
        let is_host = is_dns_subdomain(&host.to_lowercase()) || parse_ip(host.trim_matches(['[', ']'])).is_some();
        is_host && port.parse::<u32>().is_ok()
    };
    let mut segments = text.split('/');
    segments.next().is_some_and(|first| is_registry(first) || is_segment(first)) && segments.all(is_segment)
}

fn external_etcd(v: &mut Cluster<'_>, etcd: &ExternalEtcd) {
    let files = [("caFile", &etcd.ca_file), ("certFile", &etcd.cert_file), ("keyFile", &etcd.key_file)];
    let has_client_file = !etcd.cert_file.is_empty() || !etcd.key_file.is_empty();
    for (field, file) in files {
        let path = format!("etcd.external.{field}");
        v.absolute(&path, file);
        if has_client_file && file.is_empty() {
            v.refuse(path, "is missing", "a client certificate needs all of `caFile`, `certFile` and `keyFile`");
        }
    }
    let needs_tls = has_client_file || !etcd.ca_file.is_empty();
    for (field, urls) in [("endpoints", &etcd.endpoints), ("httpEndpoints", &etcd.http_endpoints)] {
        for (index, text) in urls.iter().enumerate() {
            let path = format!("etcd.external.{field}[{index}]");
            match url::Url::parse(text) {
                Err(_) => v.refuse(path, format!("is not a URL: {text}"), "write it as https://HOST:2379"),
                Ok(url) if needs_tls && field == "endpoints" && url.scheme() != "https" => {
                    v.refuse(path, format!("is not https, though TLS files are set: {text}"), "start it with https://");
                }
                Ok(_) => {}
            }
        }
    }
}
