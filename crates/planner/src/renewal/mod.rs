//! Renews certificates and kubeconfigs. The new files are data, which an upgrade's plan or `certs renew` writes.

mod read;

use kubewright_config::net::parse_ip;
use kubewright_config::{ClusterConfiguration, Doc};
use kubewright_model::files::Files;
use kubewright_model::journal::FileChange;
use kubewright_model::parallel::at_once;
use kubewright_model::{Context, Result};
use kubewright_pki::{Algorithm, Authority, CertSpec, Certificate, Credentials, Kubeconfig, Material, PrivateKey};
use kubewright_render::paths;
use kubewright_render::{Ca, Credential, Location};

pub use read::{is_external, read, read_authority, read_kubeconfig};

use self::read::pki_path;

/// What renewing one certificate comes to.
#[derive(Debug)]
pub enum Outcome {
    /// The node does not have it, as a joined one has no `super-admin.conf`.
    Missing,
    /// The node does not have its authority's key.
    External,
    Renewed {
        /// A new key and its certificate, or the kubeconfig that holds both.
        files: Vec<FileChange>,
        /// The config's names and addresses that the old certificate lacked.
        added_names: Vec<String>,
    },
}

impl Outcome {
    /// The files to write.
    pub fn files(&self) -> &[FileChange] {
        if let Self::Renewed { files, .. } = self { files } else { &[] }
    }
}

/// Renews every certificate of the node, on a thread each, since making keys takes most of the time.
pub fn renew_all(disk: &dyn Files, cluster: &Doc<ClusterConfiguration>) -> Result<Vec<(&'static Credential, Outcome)>> {
    at_once(&Credential::renewable(cluster), |credential| Ok((*credential, renew(disk, cluster, credential)?)))
        .into_iter()
        .collect()
}

/// Renews one certificate for a new key. It keeps its subject and names, and gains the config's names that it lacks.
pub fn renew(disk: &dyn Files, cluster: &Doc<ClusterConfiguration>, credential: &Credential) -> Result<Outcome> {
    let Some(old) = read(disk, cluster, credential)? else { return Ok(Outcome::Missing) };
    let mut spec = old.to_spec(cluster.certificate_validity_period.to_std());
    for name in credential.configured_names(cluster).into_iter().filter(|name| !old.covers(name)) {
        match parse_ip(name) {
            Some(address) => spec.ips.push(address),
            None => spec.dns_names.push(name.to_owned()),
        }
    }
    let names = old.missing_names(&spec);
    Ok(match renew_as(disk, cluster, credential, spec)? {
        Outcome::Renewed { files, .. } => Outcome::Renewed { files, added_names: names },
        other => other,
    })
}

/// Issues one certificate as `spec` says, for a new key.
pub fn renew_as(
    disk: &dyn Files,
    cluster: &Doc<ClusterConfiguration>,
    credential: &Credential,
    spec: CertSpec,
) -> Result<Outcome> {
    if is_external(disk, cluster, credential.signer) {
        return Ok(Outcome::External);
    }
    let (new, key) = issue_again(disk, cluster, credential, &spec)?;
    Ok(Outcome::Renewed { files: files_with(disk, cluster, credential, &new, &key)?, added_names: Vec::new() })
}

/// The files that put a certificate and its key in the place of a credential's.
pub fn files_with(
    disk: &dyn Files,
    cluster: &ClusterConfiguration,
    credential: &Credential,
    new: &Certificate,
    key: &PrivateKey,
) -> Result<Vec<FileChange>> {
    let path = match credential.location {
        Location::Kubeconfig(path) => path,
        Location::Pair(stem) => {
            let [path, key_path] = ["crt", "key"].map(|ending| pki_path(cluster, &format!("{stem}.{ending}")));
            let certificate = FileChange::replacing(disk, &path, 0o644, with_old_chain(new, &disk.bytes(&path)?))?;
            return Ok(vec![FileChange::replacing(disk, &key_path, 0o600, key.to_pem())?, certificate]);
        }
    };
    let (old, mut files) = (disk.bytes(path)?, Vec::new());
    // A kubelet that renews its own certificate prefers that file to whatever its kubeconfig embeds.
    if path == paths::KUBELET_KUBECONFIG && disk.exists(paths::KUBELET_CLIENT_CURRENT) {
        files.push(FileChange::replacing(disk, paths::KUBELET_CLIENT_CURRENT, 0o600, new.to_pem() + &key.to_pem())?);
    }
    if files.is_empty() || !String::from_utf8_lossy(&old).contains(paths::KUBELET_CLIENT_CURRENT) {
        let bundle = disk.bytes(&pki_path(cluster, credential.signer.keys().accepted))?;
        let text = with_credentials(&old, new, key, bundle).context(format!("cannot renew {}", credential.name))?;
        files.push(FileChange::replacing(disk, path, 0o600, text)?);
    }
    Ok(files)
}

/// A new key, and its certificate.
fn issue_again(
    disk: &dyn Files,
    cluster: &Doc<ClusterConfiguration>,
    credential: &Credential,
    spec: &CertSpec,
) -> Result<(Certificate, PrivateKey)> {
    let (authority, doing) =
        (load_authority(disk, cluster, credential.signer)?, format!("cannot renew {}", credential.name));
    let key = PrivateKey::generate(algorithm(cluster, &authority)).context(&doing)?;
    Ok((authority.issue(spec, &key).context(&doing)?, key))
}

/// An authority of `certificatesDir`, with its key.
pub fn load_authority(disk: &dyn Files, cluster: &ClusterConfiguration, ca: Ca) -> Result<Authority> {
    let [certificate, key] = ca.keys().files().map(|name| pki_path(cluster, name));
    Authority::from_pem(disk.bytes(&certificate)?, disk.bytes(&key)?).context(format!("cannot sign with {certificate}"))
}

/// With an expired certificate the cluster's config is out of reach. The CA's key then shows what was chosen.
fn algorithm(cluster: &Doc<ClusterConfiguration>, authority: &Authority) -> Algorithm {
    let written = cluster.encryption_algorithm.parse().ok().filter(|_| cluster.is_written("encryptionAlgorithm"));
    written.or(authority.key().algorithm()).unwrap_or(Algorithm::Rsa2048)
}

/// Clients may need the intermediate CAs that followed the old certificate in its file.
fn with_old_chain(new: &Certificate, old_file: &[u8]) -> String {
    let old = Certificate::bundle_from_pem(old_file).unwrap_or_default();
    std::iter::once(new).chain(old.iter().skip(1)).map(Certificate::to_pem).collect()
}

fn with_credentials(
    old: &[u8],
    certificate: &Certificate,
    key: &PrivateKey,
    authorities: Vec<u8>,
) -> Result<String, kubewright_pki::Error> {
    let mut kubeconfig = Kubeconfig::parse(old)?;
    kubeconfig.set_credentials(Credentials::embedded(certificate, key));
    // After a change of CA the embedded one is out of date. One that is named by path is the user's to keep.
    let is_trusted = |trusted: Vec<Certificate>| trusted.iter().any(|ca| certificate.is_signed_by(ca));
    if kubeconfig.authority_certificates().is_ok_and(|trusted| !is_trusted(trusted)) {
        kubeconfig.set_authority(Material::Embedded(authorities));
    }
    kubeconfig.to_yaml()
}
