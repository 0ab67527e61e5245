//! The certificates that can be renewed, and where each is kept.

use std::path::Path;

use kubewright_config::ClusterConfiguration;
use kubewright_model::files::Files;
use kubewright_model::{Context, Result};
use kubewright_pki::{Certificate, Credentials, Kubeconfig};
use kubewright_render::{Ca, paths};

/// A certificate that `certs renew` knows by name.
#[derive(Debug)]
pub struct Managed {
    pub name: &'static str,
    /// What it is for, in the words of kubeadm's output. It follows the word "certificate".
    pub purpose: &'static str,
    pub signer: Ca,
    pub(super) place: Place,
}

#[derive(Debug)]
pub(super) enum Place {
    /// `.crt` and `.key` files with this stem, in `certificatesDir`.
    Pair(&'static str),
    Kubeconfig(&'static str),
}

const fn pair(name: &'static str, stem: &'static str, signer: Ca, purpose: &'static str) -> Managed {
    Managed { name, purpose, signer, place: Place::Pair(stem) }
}

const fn kubeconfig(name: &'static str, path: &'static str, purpose: &'static str) -> Managed {
    Managed { name, purpose, signer: Ca::Kubernetes, place: Place::Kubeconfig(path) }
}

/// Every one, by name. The kubelet renews its own.
#[rustfmt::skip]
pub static MANAGED: [Managed; 11] = [
    kubeconfig("admin.conf", paths::ADMIN_KUBECONFIG,
        "embedded in the kubeconfig file for the admin to use and for kubeadm itself"),
    pair("apiserver", "apiserver", Ca::Kubernetes, "for serving the Kubernetes API"),
    pair("apiserver-etcd-client", "apiserver-etcd-client", Ca::Etcd, "the apiserver uses to access etcd"),
    pair("apiserver-kubelet-client", "apiserver-kubelet-client", Ca::Kubernetes,
        "for the API server to connect to kubelet"),
    kubeconfig("controller-manager.conf", paths::CONTROLLER_MANAGER_KUBECONFIG,
        "embedded in the kubeconfig file for the controller manager to use"),
    pair("etcd-healthcheck-client", "etcd/healthcheck-client", Ca::Etcd, "for liveness probes to healthcheck etcd"),
    pair("etcd-peer", "etcd/peer", Ca::Etcd, "for etcd nodes to communicate with each other"),
    pair("etcd-server", "etcd/server", Ca::Etcd, "for serving etcd"),
    pair("front-proxy-client", "front-proxy-client", Ca::FrontProxy, "for the front proxy client"),
    kubeconfig("scheduler.conf", paths::SCHEDULER_KUBECONFIG,
        "embedded in the kubeconfig file for the scheduler manager to use"),
    kubeconfig("super-admin.conf", paths::SUPER_ADMIN_KUBECONFIG,
        "embedded in the kubeconfig file for the super-admin"),
];

/// The kubelet's client certificate, which is renewed only once it has run out.
pub static KUBELET: Managed = kubeconfig("kubelet.conf", paths::KUBELET_KUBECONFIG, "of the kubelet");

impl Managed {
    /// Those of this cluster. An external etcd's belong to whoever runs it.
    pub fn of(cluster: &ClusterConfiguration) -> impl Iterator<Item = &'static Self> {
        MANAGED.iter().filter(|managed| managed.signer != Ca::Etcd || cluster.etcd.external.is_none())
    }

    /// The files that hold it and its key, with `folder` as the `certificatesDir`.
    pub fn files(&self, folder: &str) -> Vec<String> {
        match self.place {
            Place::Pair(stem) => ["crt", "key"].map(|ending| paths::join(folder, &format!("{stem}.{ending}"))).into(),
            Place::Kubeconfig(path) => vec![path.to_owned()],
        }
    }

    /// The certificate on the disk, or `None` if its file is missing or its kubeconfig's user has none.
    pub fn read(&self, disk: &dyn Files, cluster: &ClusterConfiguration) -> Result<Option<Certificate>> {
        match self.place {
            Place::Pair(stem) => read_certificate(disk, &pki_path(cluster, stem, "crt")),
            Place::Kubeconfig(path) if !disk.exists(path) => Ok(None),
            Place::Kubeconfig(path) => {
                let kubeconfig = read_kubeconfig(disk, Path::new(path))?;
                let has_one = matches!(kubeconfig.credentials(), Credentials::Certificate { .. });
                has_one.then(|| kubeconfig.client_certificate()).transpose().context(format!("cannot read {path}"))
            }
        }
    }

    /// The names and addresses that the config adds to it.
    pub(super) fn configured_names<'a>(&self, cluster: &'a ClusterConfiguration) -> Vec<&'a str> {
        let endpoint = kubewright_config::net::parse_endpoint(&cluster.control_plane_endpoint).map(|(host, _)| host);
        let (names, endpoint) = match (self.name, &cluster.etcd.local) {
            ("apiserver", _) => (&cluster.api_server.cert_sans, endpoint),
            ("etcd-server", Some(etcd)) => (&etcd.server_cert_sans, None),
            ("etcd-peer", Some(etcd)) => (&etcd.peer_cert_sans, None),
            _ => return Vec::new(),
        };
        names.iter().map(String::as_str).chain(endpoint).filter(|name| !name.is_empty()).collect()
    }
}

/// An authority's certificate, or `None` if its file is missing.
pub fn read_authority(disk: &dyn Files, cluster: &ClusterConfiguration, ca: Ca) -> Result<Option<Certificate>> {
    read_certificate(disk, &pki_path(cluster, ca.stem(), "crt"))
}

/// Whether the node has an authority's certificate but not its key, so that someone else signs.
pub fn is_external(disk: &dyn Files, cluster: &ClusterConfiguration, ca: Ca) -> bool {
    disk.exists(&pki_path(cluster, ca.stem(), "crt")) && !disk.exists(&pki_path(cluster, ca.stem(), "key"))
}

/// A kubeconfig, with the certificates and the key that it names by path pulled in.
pub fn read_kubeconfig(disk: &dyn Files, path: &Path) -> Result<Kubeconfig> {
    let read = |path: &Path| disk.bytes(&path.to_string_lossy());
    let kubeconfig = Kubeconfig::parse(read(path)?).context(format!("cannot read {}", path.display()))?;
    kubeconfig.embed(path.parent().unwrap_or(path), read)
}

pub(super) fn pki_path(cluster: &ClusterConfiguration, stem: &str, extension: &str) -> String {
    paths::join(&cluster.certificates_dir, &format!("{stem}.{extension}"))
}

fn read_certificate(disk: &dyn Files, path: &str) -> Result<Option<Certificate>> {
    disk.content(path)?.map(|text| Certificate::from_pem(text.0)).transpose().context(format!("cannot read {path}"))
}
