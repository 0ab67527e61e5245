//! What each of a control plane's certificates must say.

use kubewright_config::net::parse_ip;
use kubewright_pki::{Algorithm, CertSpec, Usage};

use crate::credentials::{ADMINS_GROUP, Holder, KUBELET_CLIENT_USER};
use crate::{Ca, Credential, Entry, Location, Quirk, Renderer, resolve};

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
        Ca::of(&self.cluster).collect()
    }

    /// Whether the disk has an authority's certificate without its key, so that someone else signs.
    pub fn is_external(&self, ca: Ca) -> bool {
        ca.keys().files().map(|name| resolve(self.disk, &self.pki_path(name)).1) == [Entry::File, Entry::Missing]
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
        let leaf = |credential: &'static Credential| {
            let Location::Pair(stem) = credential.location else { return None };
            Some(Leaf { name: credential.name, stem, signer: credential.signer, spec: self.spec_of(credential) })
        };
        Credential::of(&self.cluster).filter_map(leaf).collect()
    }

    pub(crate) fn spec_of(&self, credential: &Credential) -> CertSpec {
        let (node, address) = (&self.node.registration.name, self.node.endpoint.advertise_address.as_str());
        let validity = self.cluster.certificate_validity_period.to_std();
        let client = |user: &str, groups: &[&str]| CertSpec::client(user, groups, validity);
        match credential.holder {
            Holder::Client(user, groups) => client(user, groups),
            Holder::Kubelet => client(&format!("system:node:{node}"), &["system:nodes"]),
            Holder::ApiServerAtKubelets => {
                client(KUBELET_CLIENT_USER, self.has(Quirk::KubeletClientIsAdmin).then_some(ADMINS_GROUP).as_slice())
            }
            Holder::ApiServer => {
                let in_domain = format!("kubernetes.default.svc.{}", self.cluster.networking.dns_domain);
                let service = self.api_service_address().map(|address| address.to_string()).unwrap_or_default();
                let names =
                    ["kubernetes", "kubernetes.default", "kubernetes.default.svc", &in_domain, &service, address];
                self.serving(credential, "kube-apiserver", vec![Usage::Server], &names)
            }
            Holder::EtcdServer | Holder::EtcdPeer => {
                let names = ["localhost", address, "127.0.0.1", "::1"];
                self.serving(credential, node, vec![Usage::Server, Usage::Client], &names)
            }
        }
    }

    /// A certificate for the node's name, for `names` and for those that the config adds, each an address or a DNS name.
    fn serving(&self, credential: &Credential, common_name: &str, usages: Vec<Usage>, names: &[&str]) -> CertSpec {
        let mut spec = CertSpec {
            common_name: common_name.to_owned(),
            organizations: Vec::new(),
            dns_names: vec![self.node.registration.name.clone()],
            ips: Vec::new(),
            usages,
            validity: self.cluster.certificate_validity_period.to_std(),
        };
        for name in [names, &credential.configured_names(&self.cluster)].concat() {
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
