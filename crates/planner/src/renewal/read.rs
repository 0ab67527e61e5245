//! Reads a node's certificates and kubeconfigs.

use std::path::Path;

use kubewright_config::ClusterConfiguration;
use kubewright_model::files::Files;
use kubewright_model::{Context, Result};
use kubewright_pki::{Certificate, Credentials, Kubeconfig};
use kubewright_render::{Ca, Credential, Location, paths};

/// The certificate on the disk, or `None` if its file is missing or its kubeconfig's user has none.
pub fn read(disk: &dyn Files, cluster: &ClusterConfiguration, credential: &Credential) -> Result<Option<Certificate>> {
    match credential.location {
        Location::Pair(stem) => read_certificate(disk, &pki_path(cluster, &format!("{stem}.crt"))),
        Location::Kubeconfig(path) if !disk.exists(path) => Ok(None),
        Location::Kubeconfig(path) => {
            let kubeconfig = read_kubeconfig(disk, Path::new(path))?;
            let has_one = matches!(kubeconfig.credentials(), Credentials::Certificate { .. });
            has_one.then(|| kubeconfig.client_certificate()).transpose().context(format!("cannot read {path}"))
        }
    }
}

/// An authority's certificate, or `None` if its file is missing.
pub fn read_authority(disk: &dyn Files, cluster: &ClusterConfiguration, ca: Ca) -> Result<Option<Certificate>> {
    read_certificate(disk, &pki_path(cluster, ca.keys().accepted))
}

/// Whether the node has an authority's certificate but not its key, so that someone else signs.
pub fn is_external(disk: &dyn Files, cluster: &ClusterConfiguration, ca: Ca) -> bool {
    ca.keys().files().map(|name| disk.exists(&pki_path(cluster, name))) == [true, false]
}

/// A kubeconfig, with the certificates and the key that it names by path pulled in.
pub fn read_kubeconfig(disk: &dyn Files, path: &Path) -> Result<Kubeconfig> {
    let read = |path: &Path| disk.bytes(&path.to_string_lossy());
    let kubeconfig = Kubeconfig::parse(read(path)?).context(format!("cannot read {}", path.display()))?;
    kubeconfig.embed(path.parent().unwrap_or(path), read)
}

pub(super) fn pki_path(cluster: &ClusterConfiguration, name: &str) -> String {
    paths::join(&cluster.certificates_dir, name)
}

fn read_certificate(disk: &dyn Files, path: &str) -> Result<Option<Certificate>> {
    disk.content(path)?.map(|text| Certificate::from_pem(text.0)).transpose().context(format!("cannot read {path}"))
}
