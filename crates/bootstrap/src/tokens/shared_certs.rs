//! The Secret `kubeadm-certs`: the keys that all control planes share, encrypted, for two hours.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kubewright_config::ClusterConfiguration;
use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{BootstrapToken, CertificateKey, TokenSpec};
use kubewright_render::KeySet;
use kubewright_render::objects::{KUBEADM_CERTS, rbac};
use kubewright_render::paths;
use serde_json::{Map, Value, json};

use super::{NAMESPACE, from_now};

const LIFETIME: Duration = Duration::from_secs(2 * 3600);
const UPLOAD_AGAIN: &str = "on a control plane, run `kubewright init phase upload-certs --upload-certs`, \
                            and join with the key that it prints";

/// A file that a joining control plane needs. It may be a key, so it has no `Debug`.
pub struct SharedFile {
    pub path: String,
    pub content: Vec<u8>,
    pub mode: u32,
}

/// Each key of the Secret, with the path of its file. An external etcd's path is empty if it is not configured.
fn entries(cluster: &ClusterConfiguration) -> Vec<(String, String)> {
    let own = |name: &str| (name.replace('/', "-"), paths::join(&cluster.certificates_dir, name));
    let mut entries: Vec<_> = KeySet::of(cluster).flat_map(KeySet::files).map(own).collect();
    if let Some(etcd) = &cluster.etcd.external {
        entries.extend([
            ("external-etcd-ca.crt".to_owned(), etcd.ca_file.clone()),
            ("external-etcd.crt".to_owned(), etcd.cert_file.clone()),
            ("external-etcd.key".to_owned(), etcd.key_file.clone()),
        ]);
    }
    entries
}

/// Stores this node's shared keys, and lets joining nodes read them.
pub fn upload_certs(api: &Api, cluster: &ClusterConfiguration, key: &CertificateKey) -> Result<()> {
    let data = encrypt(cluster, key)?;
    // Nothing expires a plain Secret. A token does expire, and what it owns goes with it.
    let timer = TokenSpec {
        token: BootstrapToken::generate().context("cannot make a token")?,
        description: format!("Proxy for managing TTL for the {KUBEADM_CERTS} secret"),
        expires: Some(from_now(LIFETIME)?),
        usages: Vec::new(),
        groups: Vec::new(),
    };
    let doing = format!("cannot store the Secret {KUBEADM_CERTS}");
    let timer = &api.create(&timer.to_secret()).context(&doing)?["metadata"];
    let owner = json!({
        "apiVersion": "v1", "kind": "Secret", "name": timer["name"], "uid": timer["uid"],
        "controller": true, "blockOwnerDeletion": true,
    });
    let metadata = json!({"name": KUBEADM_CERTS, "namespace": NAMESPACE, "ownerReferences": [owner]});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
    [secret]
        .iter()
        .chain(&rbac::kubeadm_certs())
        .try_for_each(|object| api.create_or_update(object).map(drop))
        .context(doing)
}

fn encrypt(cluster: &ClusterConfiguration, key: &CertificateKey) -> Result<Map<String, Value>> {
    let entry = |(name, path): (String, String)| {
        // A file that is missing, such as an external CA's key, is an empty value.
        let content = disk::read_optional(&path).context("cannot upload the certificates")?;
        let sealed =
            content.map(|content| key.encrypt(&content)).transpose().context(format!("cannot encrypt {path}"))?;
        Ok((name, STANDARD.encode(sealed.unwrap_or_default()).into()))
    };
    entries(cluster).into_iter().map(entry).collect()
}

/// Fetches and decrypts all of the shared keys. It writes nothing, so a wrong key leaves the node as it was.
pub fn download_certs(api: &Api, cluster: &ClusterConfiguration, key: &CertificateKey) -> Result<Vec<SharedFile>> {
    let secret = api.get(Kind::SECRET, NAMESPACE, KUBEADM_CERTS);
    // Until the first upload there is no Role either.
    let secret = if secret.as_ref().is_err_and(|error| error.is_forbidden()) { Ok(None) } else { secret };
    let Some(secret) = secret.context(format!("cannot download the Secret {KUBEADM_CERTS}"))? else {
        let message = format!("the Secret {KUBEADM_CERTS:?} was not found: it was never uploaded, or has expired");
        return Err(Error::with_help(message, UPLOAD_AGAIN));
    };
    decrypt(&secret["data"], cluster, key)
}

fn decrypt(data: &Value, cluster: &ClusterConfiguration, key: &CertificateKey) -> Result<Vec<SharedFile>> {
    let mut files = Vec::new();
    for (name, path) in entries(cluster) {
        let fault = |message: String| Error::with_help(message, UPLOAD_AGAIN);
        let sealed = data.get(&name).and_then(|value| STANDARD.decode(value.as_str().unwrap_or_default()).ok());
        let sealed = sealed.ok_or_else(|| fault(format!("the Secret {KUBEADM_CERTS} does not include {name}")))?;
        if sealed.is_empty() || path.is_empty() {
            continue;
        }
        let wrong_key = "is not the one that the certificates were last uploaded with, so they cannot be decrypted";
        let content = key.decrypt(&sealed).map_err(|_| fault(format!("the certificate key {wrong_key}")))?;
        files.push(SharedFile { path, content, mode: if name.ends_with(".crt") { 0o644 } else { 0o600 } });
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_exists_comes_back_with_the_right_key_alone() {
        let folder = tempfile::tempdir().unwrap();
        let cluster =
            ClusterConfiguration { certificates_dir: folder.path().display().to_string(), ..Default::default() };
        disk::write(folder.path().join("etcd/ca.key"), "secret", 0o600).unwrap();
        let key = CertificateKey::generate().unwrap();
        let mut data = Value::Object(encrypt(&cluster, &key).unwrap());
        assert_eq!(data["ca.key"], "");

        let [file] = &decrypt(&data, &cluster, &key).unwrap()[..] else { panic!("not one file") };
        assert!(file.path.ends_with("/etcd/ca.key") && file.content == b"secret" && file.mode == 0o600);
        assert!(decrypt(&data, &cluster, &CertificateKey::generate().unwrap()).is_err());
        data.as_object_mut().unwrap().remove("sa.pub");
        assert!(decrypt(&data, &cluster, &key).is_err());
    }
}
