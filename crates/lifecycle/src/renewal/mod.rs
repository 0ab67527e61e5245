//! Renews certificates and kubeconfigs. It reads the disk but writes nothing: a plan or a command carries the files.

mod managed;

use std::thread;

use kubewright_config::net::parse_ip;
use kubewright_config::{ClusterConfiguration, Doc};
use kubewright_host::disk;
use kubewright_pki::{Algorithm, Authority, Certificate, Credentials, Kubeconfig, Material, PrivateKey};
use kubewright_render::Ca;

pub use managed::{MANAGED, Managed, is_external, read_authority, read_kubeconfig};
use managed::{Place, pki_path};

use crate::journal::{Content, FileChange};
use crate::{Context, Error, Result};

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

/// Renews every certificate of the node, on a thread each, since making keys takes most of the time.
pub fn renew_all(cluster: &Doc<ClusterConfiguration>) -> Result<Vec<(&'static Managed, Outcome)>> {
    thread::scope(|scope| {
        let start = |managed| scope.spawn(move || Ok((managed, renew(cluster, managed)?)));
        let threads: Vec<_> = Managed::of(cluster).map(start).collect();
        threads.into_iter().map(|thread| thread.join().map_err(|_| Error::new("a renewal crashed"))?).collect()
    })
}

/// Renews one certificate for a new key. It keeps its subject and names, and gains the config's names that it lacks.
pub fn renew(cluster: &Doc<ClusterConfiguration>, managed: &Managed) -> Result<Outcome> {
    let Some(old) = managed.read(cluster)? else { return Ok(Outcome::Missing) };
    if is_external(cluster, managed.signer) {
        return Ok(Outcome::External);
    }
    let doing = format!("cannot renew {}", managed.name);
    let authority = load_authority(cluster, managed.signer)?;
    let mut spec = old.to_spec(cluster.certificate_validity_period.to_std());
    for name in managed.configured_names(cluster).into_iter().filter(|name| !old.covers(name)) {
        match parse_ip(name) {
            Some(address) => spec.ips.push(address),
            None => spec.dns_names.push(name.to_owned()),
        }
    }
    let key = PrivateKey::generate(algorithm(cluster, &authority)).context(&doing)?;
    let new = authority.issue(&spec, &key).context(&doing)?;
    let files = match managed.place {
        Place::Pair(stem) => vec![
            replace(&pki_path(cluster, stem, "key"), 0o600, |_| Ok(key.to_pem()))?,
            replace(&pki_path(cluster, stem, "crt"), 0o644, |old| Ok(with_old_chain(&new, old)))?,
        ],
        Place::Kubeconfig(path) => {
            let bundle = disk::read(pki_path(cluster, managed.signer.stem(), "crt"))?;
            vec![replace(path, 0o600, |old| with_credentials(old, &new, &key, bundle).context(&doing))?]
        }
    };
    Ok(Outcome::Renewed { files, added_names: old.missing_names(&spec) })
}

/// An authority of `certificatesDir`, with its key.
pub fn load_authority(cluster: &ClusterConfiguration, ca: Ca) -> Result<Authority> {
    let [certificate, key] = ["crt", "key"].map(|extension| pki_path(cluster, ca.stem(), extension));
    Authority::from_pem(disk::read(&certificate)?, disk::read(key)?).context(format!("cannot sign with {certificate}"))
}

/// With an expired certificate the cluster's config is out of reach. The CA's key then shows what was chosen.
fn algorithm(cluster: &Doc<ClusterConfiguration>, authority: &Authority) -> Algorithm {
    let written = cluster.encryption_algorithm.parse().ok().filter(|_| cluster.is_written("encryptionAlgorithm"));
    written.or(authority.key().algorithm()).unwrap_or(Algorithm::Rsa2048)
}

/// A file's change to the text that `edit` makes of its content. It keeps the mode that the user gave it.
fn replace(path: &str, default_mode: u32, edit: impl FnOnce(&[u8]) -> Result<String>) -> Result<FileChange> {
    let before = disk::read_optional(path)?;
    let after = edit(before.as_deref().unwrap_or_default())?.into_bytes();
    Ok(FileChange::new(path, disk::mode(path)?.unwrap_or(default_mode), before.map(Content), Some(Content(after))))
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
