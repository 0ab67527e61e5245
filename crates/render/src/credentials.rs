//! The one table of a control plane's keys and certificates: what signs, what is accepted, and who holds what.

use kubewright_config::ClusterConfiguration;
use kubewright_config::net::parse_endpoint;

use crate::paths;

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

/// Two files in `certificatesDir`, which every control plane shares. One key issues, while several may be accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeySet {
    /// The private key that signs. A node with an external CA lacks it.
    pub issuing: &'static str,
    /// The certificates or public keys whose signatures hold.
    pub accepted: &'static str,
}

/// A certificate that a control plane holds, with its key.
#[derive(Debug, PartialEq, Eq)]
pub struct Credential {
    /// Its name in `certs renew`. Less `.conf`, it is also that of its phase in `init`.
    pub name: &'static str,
    pub signer: Ca,
    pub location: Location,
    pub(crate) holder: Holder,
    /// What it is for, in the words of kubeadm's output. It follows the word "certificate".
    pub purpose: &'static str,
}

/// Where a credential is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    /// `.crt` and `.key` files with this stem, in `certificatesDir`.
    Pair(&'static str),
    Kubeconfig(&'static str),
}

/// Whom a certificate names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    /// A user, with these groups.
    Client(&'static str, &'static [&'static str]),
    ApiServer,
    ApiServerAtKubelets,
    EtcdServer,
    EtcdPeer,
    Kubelet,
}

/// The kubelet renews this one itself, for as long as it has not run out.
pub const KUBELET_CREDENTIAL: Credential =
    kubeconfig("kubelet.conf", paths::KUBELET_KUBECONFIG, Holder::Kubelet, "of the kubelet");

/// Every one, in the order in which kubeadm makes them.
#[rustfmt::skip]
pub static CREDENTIALS: [Credential; 12] = [
    pair("apiserver", "apiserver", Ca::Kubernetes, Holder::ApiServer, "for serving the Kubernetes API"),
    pair("apiserver-kubelet-client", "apiserver-kubelet-client", Ca::Kubernetes, Holder::ApiServerAtKubelets,
        "for the API server to connect to kubelet"),
    pair("front-proxy-client", "front-proxy-client", Ca::FrontProxy, Holder::Client("front-proxy-client", &[]),
        "for the front proxy client"),
    pair("etcd-server", "etcd/server", Ca::Etcd, Holder::EtcdServer, "for serving etcd"),
    pair("etcd-peer", "etcd/peer", Ca::Etcd, Holder::EtcdPeer, "for etcd nodes to communicate with each other"),
    pair("etcd-healthcheck-client", "etcd/healthcheck-client", Ca::Etcd,
        Holder::Client("kube-etcd-healthcheck-client", &[]), "for liveness probes to healthcheck etcd"),
    pair("apiserver-etcd-client", "apiserver-etcd-client", Ca::Etcd, Holder::Client("kube-apiserver-etcd-client", &[]),
        "the apiserver uses to access etcd"),
    kubeconfig("admin.conf", paths::ADMIN_KUBECONFIG, Holder::Client("kubernetes-admin", &[ADMINS_GROUP]),
        "embedded in the kubeconfig file for the admin to use and for kubeadm itself"),
    kubeconfig("super-admin.conf", paths::SUPER_ADMIN_KUBECONFIG,
        Holder::Client("kubernetes-super-admin", &["system:masters"]),
        "embedded in the kubeconfig file for the super-admin"),
    KUBELET_CREDENTIAL,
    kubeconfig("controller-manager.conf", paths::CONTROLLER_MANAGER_KUBECONFIG,
        Holder::Client("system:kube-controller-manager", &[]),
        "embedded in the kubeconfig file for the controller manager to use"),
    kubeconfig("scheduler.conf", paths::SCHEDULER_KUBECONFIG, Holder::Client("system:kube-scheduler", &[]),
        "embedded in the kubeconfig file for the scheduler manager to use"),
];

type Text = &'static str;

const fn pair(name: Text, stem: Text, signer: Ca, holder: Holder, purpose: Text) -> Credential {
    Credential { name, signer, location: Location::Pair(stem), holder, purpose }
}

const fn kubeconfig(name: Text, path: Text, holder: Holder, purpose: Text) -> Credential {
    Credential { name, signer: Ca::Kubernetes, location: Location::Kubeconfig(path), holder, purpose }
}

impl Ca {
    /// Every authority.
    pub const ALL: [Self; 3] = [Self::Kubernetes, Self::FrontProxy, Self::Etcd];

    /// Those of this cluster. An external etcd's belongs to whoever runs it.
    pub fn of(cluster: &ClusterConfiguration) -> impl Iterator<Item = Self> + use<> {
        let has_own_etcd = cluster.etcd.external.is_none();
        Self::ALL.into_iter().filter(move |ca| *ca != Self::Etcd || has_own_etcd)
    }

    /// Its name in `init phase certs`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Kubernetes => "ca",
            Self::FrontProxy => "front-proxy-ca",
            Self::Etcd => "etcd-ca",
        }
    }

    pub const fn keys(self) -> KeySet {
        match self {
            Self::Kubernetes => KeySet { issuing: "ca.key", accepted: "ca.crt" },
            Self::FrontProxy => KeySet { issuing: "front-proxy-ca.key", accepted: "front-proxy-ca.crt" },
            Self::Etcd => KeySet { issuing: "etcd/ca.key", accepted: "etcd/ca.crt" },
        }
    }

    /// Its files in `certificatesDir`, less `.crt` and `.key`.
    pub fn stem(self) -> &'static str {
        self.keys().issuing.trim_end_matches(".key")
    }

    /// The subject's CN.
    pub const fn common_name(self) -> &'static str {
        if let Self::Kubernetes = self { "kubernetes" } else { self.name() }
    }
}

impl KeySet {
    /// That of service account tokens.
    pub const TOKENS: Self = Self { issuing: "sa.key", accepted: "sa.pub" };

    /// Those of this cluster.
    pub fn of(cluster: &ClusterConfiguration) -> impl Iterator<Item = Self> + use<> {
        Ca::of(cluster).map(Ca::keys).chain([Self::TOKENS])
    }

    pub fn files(self) -> [&'static str; 2] {
        [self.accepted, self.issuing]
    }
}

impl Credential {
    /// Those of this cluster.
    pub fn of(cluster: &ClusterConfiguration) -> impl Iterator<Item = &'static Self> + use<> {
        let authorities: Vec<_> = Ca::of(cluster).collect();
        CREDENTIALS.iter().filter(move |credential| authorities.contains(&credential.signer))
    }

    /// Those of them that `certs renew` knows, by name.
    pub fn renewable(cluster: &ClusterConfiguration) -> Vec<&'static Self> {
        let mut all: Vec<_> = Self::of(cluster).filter(|credential| credential.holder != Holder::Kubelet).collect();
        all.sort_by_key(|credential| credential.name);
        all
    }

    /// The files that hold it and its key, with `folder` as the `certificatesDir`.
    pub fn files(&self, folder: &str) -> Vec<String> {
        match self.location {
            Location::Pair(stem) => ["crt", "key"].map(|end| paths::join(folder, &format!("{stem}.{end}"))).into(),
            Location::Kubeconfig(path) => vec![path.to_owned()],
        }
    }

    /// The names and addresses that the config adds to it.
    pub fn configured_names<'a>(&self, cluster: &'a ClusterConfiguration) -> Vec<&'a str> {
        let endpoint = parse_endpoint(&cluster.control_plane_endpoint).map(|(host, _)| host);
        let (endpoint, names) = match (self.holder, &cluster.etcd.local) {
            (Holder::ApiServer, _) => (endpoint, &cluster.api_server.cert_sans),
            (Holder::EtcdServer, Some(etcd)) => (None, &etcd.server_cert_sans),
            (Holder::EtcdPeer, Some(etcd)) => (None, &etcd.peer_cert_sans),
            _ => return Vec::new(),
        };
        endpoint.into_iter().chain(names.iter().map(String::as_str)).filter(|name| !name.is_empty()).collect()
    }
}
