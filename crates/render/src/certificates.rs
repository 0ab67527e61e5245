//! The certificates that a control plane needs, and who signs each.

use std::net::{Ipv4Addr, Ipv6Addr};

use kubewright_config::net::{parse_endpoint, parse_ip};
use kubewright_pki::{Algorithm, CertSpec, Usage};

use crate::{Entry, Quirk, Renderer, resolve};

/// The group of `admin.conf`.
pub(crate) const ADMINS_GROUP: &str = "kubeadm:cluster-admins";
/// The name under which the API server calls kubelets.
pub(crate) const KUBELET_CLIENT_USER: &str = "kube-apiserver-kubelet-client";

/// One of a cluster's certificate authorities.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ca {
    Kubernetes,
    FrontProxy,
    Etcd,
}

impl Ca {
    /// Every authority.
    pub const ALL: [Self; 3] = [Self::Kubernetes, Self::FrontProxy, Self::Etcd];

    /// Its name in `init phase certs`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Kubernetes => "ca",
            Self::FrontProxy => "front-proxy-ca",
            Self::Etcd => "etcd-ca",
        }
    }

    /// Its files in `certificatesDir`, less `.crt` and `.key`.
    pub const fn stem(self) -> &'static str {
        match self {
            Self::Etcd => "etcd/ca",
            _ => self.name(),
        }
    }

    /// The subject's CN.
    pub const fn common_name(self) -> &'static str {
        match self {
            Self::Kubernetes => "kubernetes",
            _ => self.name(),
        }
    }
}

/// A certificate that lives in `certificatesDir`, beside its key.
#[derive(Debug, Clone, PartialEq)]
pub struct Leaf {
    /// Its name in `init phase certs` and `certs renew`, such as `etcd-server`.
    pub name: &'static str,
    /// Its files in `certificatesDir`, less `.crt` and `.key`, such as `etcd/server`.
    pub stem: &'static str,
    pub signer: Ca,
    pub spec: CertSpec,
}

impl Renderer<'_> {
    /// The authorities of this cluster. An external etcd has its own.
    pub fn authorities(&self) -> Vec<Ca> {
        Ca::ALL.into_iter().filter(|ca| *ca != Ca::Etcd || self.cluster.etcd.external.is_none()).collect()
    }

    /// Whether the disk has an authority's certificate without its key, so that someone else signs.
    pub fn is_external(&self, ca: Ca) -> bool {
        let entry = |extension| resolve(self.disk, &self.pki_path(&format!("{}.{extension}", ca.stem()))).1;
        entry("crt") == Entry::File && entry("key") == Entry::Missing
    }

    /// The kind of every new key.
    pub fn key_algorithm(&self) -> Algorithm {
        if self.gate("PublicKeysECDSA") {
            return Algorithm::EcdsaP256;
        }
        self.cluster.encryption_algorithm.parse().unwrap_or(Algorithm::Rsa2048)
    }

    /// This node's certificates, in the order in which kubeadm makes them.
    pub fn certificates(&self) -> Vec<Leaf> {
        let validity = self.cluster.certificate_validity_period.to_std();
        let client = |user: &str, groups: &[&str]| CertSpec::client(user, groups, validity);
        let kubelet_groups: &[&str] = if self.has(Quirk::KubeletClientIsAdmin) { &[ADMINS_GROUP] } else { &[] };
        let leaf = |name, stem, signer, spec| Leaf { name, stem, signer, spec };
        let plain = |name, signer, spec| leaf(name, name, signer, spec);
        let mut leaves = vec![
            plain("apiserver", Ca::Kubernetes, self.api_server_certificate()),
            plain("apiserver-kubelet-client", Ca::Kubernetes, client(KUBELET_CLIENT_USER, kubelet_groups)),
            plain("front-proxy-client", Ca::FrontProxy, client("front-proxy-client", &[])),
        ];
        if let (Some(etcd), None) = (&self.cluster.etcd.local, &self.cluster.etcd.external) {
            let health_check = client("kube-etcd-healthcheck-client", &[]);
            leaves.extend([
                leaf("etcd-server", "etcd/server", Ca::Etcd, self.etcd_certificate(&etcd.server_cert_sans)),
                leaf("etcd-peer", "etcd/peer", Ca::Etcd, self.etcd_certificate(&etcd.peer_cert_sans)),
                leaf("etcd-healthcheck-client", "etcd/healthcheck-client", Ca::Etcd, health_check),
                plain("apiserver-etcd-client", Ca::Etcd, client("kube-apiserver-etcd-client", &[])),
            ]);
        }
        leaves
    }

    fn api_server_certificate(&self) -> CertSpec {
        let in_domain = format!("kubernetes.default.svc.{}", self.cluster.networking.dns_domain);
        let service = self.api_service_address().map(|address| address.to_string()).unwrap_or_default();
        let endpoint = parse_endpoint(&self.cluster.control_plane_endpoint).map_or("", |(host, _)| host);
        let names = ["kubernetes", "kubernetes.default", "kubernetes.default.svc", &in_domain, &service];
        let names = names.into_iter().chain([self.node.endpoint.advertise_address.as_str(), endpoint]);
        self.serving("kube-apiserver", vec![Usage::Server], names, &self.cluster.api_server.cert_sans)
    }

    fn etcd_certificate(&self, extra: &[String]) -> CertSpec {
        let (v4, v6) = (Ipv4Addr::LOCALHOST.to_string(), Ipv6Addr::LOCALHOST.to_string());
        let names = ["localhost", &self.node.endpoint.advertise_address, &v4, &v6];
        self.serving(&self.node.registration.name, vec![Usage::Server, Usage::Client], names.into_iter(), extra)
    }

    /// A certificate for the node's name and for `names` and `extra`, each an address or a DNS name.
    fn serving<'n>(
        &self,
        common_name: &str,
        usages: Vec<Usage>,
        names: impl Iterator<Item = &'n str>,
        extra: &'n [String],
    ) -> CertSpec {
        let mut spec = CertSpec {
            common_name: common_name.to_owned(),
            organizations: Vec::new(),
            dns_names: vec![self.node.registration.name.clone()],
            ips: Vec::new(),
            usages,
            validity: self.cluster.certificate_validity_period.to_std(),
        };
        for name in names.chain(extra.iter().map(String::as_str)) {
            match parse_ip(name) {
                Some(address) if spec.ips.contains(&address) => {}
                Some(address) => spec.ips.push(address),
                None => spec.dns_names.push(name.to_owned()),
            }
        }
        spec.dns_names.retain(|name| !name.is_empty());
        spec.dns_names.sort();
        spec.dns_names.dedup();
        spec
    }
}

#[cfg(test)]
mod tests {
    use kubewright_config::Documents;

    use super::*;
    use crate::{HostFacts, NodeSettings, UnknownDisk};

    #[test]
    fn the_kubelet_client_leaves_the_administrators_group_with_a_patch_release() {
        let groups = |version: &str| {
            let documents = Documents::default();
            let (node, version) = (NodeSettings::of(&documents), version.parse().unwrap());
            let leaves = Renderer::new(&documents, node, &version, HostFacts::default(), &UnknownDisk).certificates();
            leaves.into_iter().find(|leaf| leaf.name == "apiserver-kubelet-client").unwrap().spec.organizations
        };
        for version in ["1.32.13", "1.33.11", "1.34.7", "1.35.4", "1.36.0"] {
            assert_eq!(groups(version), [ADMINS_GROUP], "{version}");
        }
        for version in ["1.33.12", "1.34.8", "1.34.10", "1.35.5", "1.36.1", "1.37.0"] {
            assert!(groups(version).is_empty(), "{version}");
        }
    }
}
