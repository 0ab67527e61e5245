//! Which keys look supplied, on a node whose making left no record. In doubt a CA stays: nothing can make it again.

use std::time::SystemTime;

use jiff::{SignedDuration, Timestamp};
use kubewright_host::disk;
use kubewright_model::Result;
use kubewright_pki::Certificate;
use kubewright_render::{CREDENTIALS, KUBELET_CREDENTIAL};
use kubewright_render::{Ca, paths};

/// kubeadm dates a certificate up to five minutes back, and writes it at once.
const WRITTEN_WITHIN: SignedDuration = SignedDuration::from_mins(6);

/// How far a machine has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Unused,
    /// `init` ran here.
    First,
    /// Its CAs came from another node.
    Joined,
}

impl Stage {
    pub fn of_machine() -> Self {
        match [paths::KUBELET_CONFIG, paths::KUBELET_KUBECONFIG, paths::SUPER_ADMIN_KUBECONFIG].map(disk::exists) {
            [true, true, true] => Self::First,
            [true, true, false] => Self::Joined,
            _ => Self::Unused,
        }
    }
}

/// The files that the user seems to have supplied, going by the certificates in `folder`. Not all of them exist.
pub(super) fn supplied(folder: &str, stage: Stage) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for ca in Ca::ALL {
        let [certificate, key] = ["crt", "key"].map(|ending| paths::join(folder, &format!("{}.{ending}", ca.stem())));
        let signed = CREDENTIALS
            .iter()
            .filter(|it| it.signer == ca && **it != KUBELET_CREDENTIAL)
            .flat_map(|it| it.files(folder));
        let signed: Vec<_> = signed.collect();
        let is_foreign = !looks_made_here(&certificate, ca, stage)?;
        if disk::exists(&key) {
            found.extend([certificate, key].into_iter().filter(|_| is_foreign));
        } else if signed.iter().any(|path| path.ends_with(".crt") && disk::exists(path)) && disk::exists(&certificate) {
            // Somebody else signed these, and nothing here can do so again.
            found.extend(signed.into_iter().chain([certificate]));
            found.extend((ca == Ca::Kubernetes && embeds_a_key()?).then(|| paths::KUBELET_KUBECONFIG.to_owned()));
        } else if stage == Stage::Unused && is_foreign && disk::exists(&certificate) {
            found.push(certificate);
        }
    }
    // A token key has no maker's marks, but kubeadm makes it after the CAs.
    let [ca, key, public] = ["ca.crt", "sa.key", "sa.pub"].map(|name| paths::join(folder, name));
    let is_older = born(&key).is_some_and(|key| born(&ca).is_none_or(|ca| key < ca));
    if found.contains(&ca) || (is_older && stage != Stage::Joined) {
        found.extend([key, public]);
    }
    Ok(found)
}

/// Whether it has the very form that kubeadm gives a CA and, unless a join fetched it, was written when it was signed.
fn looks_made_here(path: &str, ca: Ca, stage: Stage) -> Result<bool> {
    let bundle = disk::read_optional(path)?.and_then(|text| Certificate::bundle_from_pem(text).ok());
    let Some([certificate]) = bundle.as_deref() else { return Ok(false) };
    let has_the_form = certificate.subject() == format!("CN={}", ca.common_name())
        && certificate.dns_names() == [ca.common_name()]
        && certificate.is_signed_by(certificate);
    let written = born(path).and_then(|time| Timestamp::try_from(time).ok());
    let is_fresh = written.is_some_and(|time| time.duration_since(certificate.not_before()).abs() <= WRITTEN_WITHIN);
    Ok(has_the_form && (is_fresh || stage == Stage::Joined))
}

/// One that names the kubelet's own key file is of no use once that has gone.
fn embeds_a_key() -> Result<bool> {
    let text = disk::read_optional(paths::KUBELET_KUBECONFIG)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&text).contains("client-key-data"))
}

/// A copy can keep its old time of writing, but not that of its birth.
fn born(path: &str) -> Option<SystemTime> {
    let file = std::fs::metadata(path).ok()?;
    file.created().or_else(|_| file.modified()).ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kubewright_pki::{Algorithm, Authority, PrivateKey};

    use super::*;

    fn new_ca(name: &str) -> String {
        let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
        Authority::create(name, key, Duration::from_secs(60)).unwrap().certificate().to_pem()
    }

    /// The names that stay, of files that are written in this order.
    fn kept(files: &[(&str, &str)], stage: Stage) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path().to_str().unwrap();
        for (name, text) in files {
            disk::write(paths::join(folder, name), text, 0o600).unwrap();
            // The kernel's clock for files moves in ticks.
            std::thread::sleep(Duration::from_millis(12));
        }
        let found = supplied(folder, stage).unwrap();
        files.iter().filter(|(name, _)| found.contains(&paths::join(folder, name))).map(|it| it.0.to_owned()).collect()
    }

    #[test]
    fn only_a_ca_that_kubeadm_made_here_goes() {
        let with =
            |ca: &str, stage| kept(&[("ca.key", ""), ("ca.crt", ca), ("apiserver.crt", ""), ("sa.key", "")], stage);
        let own = new_ca("kubernetes");
        assert_eq!(with(&own, Stage::First), [""; 0]);
        for other in [new_ca("Example Corp"), own.clone() + &new_ca("root"), "damaged".to_owned()] {
            assert_eq!(with(&other, Stage::Joined), ["ca.key", "ca.crt", "sa.key"]);
        }
        assert_eq!(kept(&[("sa.key", ""), ("ca.key", ""), ("ca.crt", &own)], Stage::First), ["sa.key"]);
    }

    #[test]
    fn one_that_kubeadm_made_long_ago_was_brought_along_unless_the_node_joined() {
        let old = include_str!("../../tests/copied-ca.crt");
        assert_eq!(kept(&[("ca.key", ""), ("ca.crt", old)], Stage::First), ["ca.key", "ca.crt"]);
        assert_eq!(kept(&[("ca.key", ""), ("ca.crt", old)], Stage::Joined), [""; 0]);
    }

    #[test]
    fn what_an_external_ca_signed_stays_and_a_workers_copy_of_a_ca_goes() {
        let ca = new_ca("Example Corp");
        let files = [("etcd/ca.crt", &*ca), ("apiserver-etcd-client.crt", ""), ("front-proxy-client.crt", "")];
        assert_eq!(kept(&files, Stage::First), ["etcd/ca.crt", "apiserver-etcd-client.crt"]);
        assert_eq!(kept(&[("ca.crt", &ca)], Stage::Joined), [""; 0]);
        assert_eq!(kept(&[("ca.crt", &ca)], Stage::Unused), ["ca.crt"]);
    }
}
