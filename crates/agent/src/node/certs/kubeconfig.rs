//! Kubeconfigs whose client certificate the cluster's CA signs.

use std::path::Path;

use kubewright_host::disk;
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{Credentials, Kubeconfig, Material};
use kubewright_render::{Ca, KubeconfigSpec, paths};

use super::Issuer;
use crate::node::Files;

const PHASE: &str = "kubeconfig";

impl Issuer<'_> {
    /// Makes a kubeconfig at `path`, or checks the one that is there.
    pub fn kubeconfig(&self, spec: &KubeconfigSpec, path: &str) -> Result<()> {
        // A Pod that mounted the file before it existed has left an empty folder or file.
        let is_empty_folder = Path::new(path).is_dir() && disk::list(path).is_ok_and(|files| files.is_empty());
        let found = if is_empty_folder { None } else { self.files.read(path)? };
        if let Some(text) = found.filter(|text| !text.is_empty()) {
            if self.is_kubeconfig_kept(spec, path, &text)? {
                self.reporter.step(PHASE, &format!("Using existing kubeconfig file: \"{path}\""));
                return Ok(());
            }
            if path == paths::KUBELET_KUBECONFIG {
                // The kubelet prefers its own copy of the old certificate.
                self.files.remove(paths::KUBELET_CLIENT_CURRENT)?;
            }
        }
        let doing = format!("cannot make {path}");
        let (signer, key) = (self.signer(Ca::Kubernetes)?, self.keys.take().context(&doing)?);
        let credentials = Credentials::embedded(&signer.issue(&spec.client, &key).context(&doing)?, &key);
        let bundle: String = self.trusted(Ca::Kubernetes)?.iter().map(|certificate| certificate.to_pem()).collect();
        let (cluster, user) = (&self.renderer.cluster.cluster_name, &spec.client.common_name);
        let kubeconfig = Kubeconfig::new(cluster, &spec.server, Material::Embedded(bundle.into()), user, credentials);
        if is_empty_folder && !self.files.is_dry_run() {
            disk::remove_empty_folder(path)?;
        }
        self.files.write(path, kubeconfig.to_yaml().context(doing)?, Files::PRIVATE)?;
        self.reporter.step(PHASE, &format!("Writing \"{}.conf\" kubeconfig file", spec.name));
        Ok(())
    }

    fn is_kubeconfig_kept(&self, spec: &KubeconfigSpec, path: &str, text: &[u8]) -> Result<bool> {
        let doing = format!("cannot read {path}");
        let mut kubeconfig = Kubeconfig::parse(text).context(&doing)?;
        let folder = paths::parent(path);
        // The kubelet's names a file that only appears once the kubelet has run.
        let read = |file: &Path| disk::read_optional(file).map(Option::unwrap_or_default);
        kubeconfig = kubeconfig.embed(Path::new(&folder), read)?;
        let (theirs, ours) = (kubeconfig.authority_certificates().context(&doing)?, self.trusted(Ca::Kubernetes)?);
        if !theirs.iter().any(|theirs| ours.iter().any(|ours| ours.pin() == theirs.pin())) {
            return Err(Error::with_help(
                format!("{path} is for a cluster with another CA than {}", self.path("ca", "crt")),
                "move it away to get a new one, or run `kubewright reset` if that cluster is gone",
            ));
        }
        let same_server = kubeconfig.server() == spec.server;
        let same_user =
            kubeconfig.client_certificate().is_ok_and(|client| client.common_name() == spec.client.common_name);
        if self.resuming && !self.renderer.is_external(Ca::Kubernetes) {
            return Ok(same_server && same_user);
        }
        if !same_server {
            self.reporter.warn(&format!("{path} is kept, but names {} and not {}", kubeconfig.server(), spec.server));
        }
        Ok(true)
    }
}
