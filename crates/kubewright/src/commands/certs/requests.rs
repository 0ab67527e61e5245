//! `certs generate-csr`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use kubewright_host::disk;
use kubewright_model::Reporter;
use kubewright_pki::{CertSpec, Kubeconfig, PrivateKey, signing_request};
use kubewright_render::paths::KUBERNETES_DIR;

use crate::cli::Invocation;
use crate::commands::documents;

#[derive(clap::Args)]
pub struct GenerateCsr {
    /// A kubeadm configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the keys and their requests go, in place of the configuration's certificatesDir
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<PathBuf>,
    /// Where the kubeconfigs and their requests go
    #[arg(long, value_name = "DIR", default_value = KUBERNETES_DIR)]
    kubeconfig_dir: PathBuf,
}

/// One key and its signing request.
struct Request {
    folder: PathBuf,
    /// The request's file is this with `.csr`.
    name: String,
    spec: CertSpec,
    /// With a server, the key goes in a kubeconfig called `name` and not in a `.key` file.
    server: Option<String>,
}

impl GenerateCsr {
    pub fn run(self, invocation: &Invocation<'_>) -> Result<()> {
        let mut input = invocation.load_config(self.config.as_deref(), &["cert-dir"])?;
        super::set_cert_dir(&mut input, self.cert_dir.as_deref())?;
        let renderer = documents::renderer_here(&input, invocation.terminal)?;
        let leaves = renderer.certificates().into_iter().map(|leaf| Request {
            folder: PathBuf::from(&renderer.cluster.certificates_dir),
            name: leaf.stem.to_owned(),
            spec: leaf.spec,
            server: None,
        });
        let kubeconfigs = renderer.kubeconfigs().into_iter().map(|kubeconfig| Request {
            folder: self.kubeconfig_dir.clone(),
            name: format!("{}.conf", kubeconfig.name),
            spec: kubeconfig.client,
            server: Some(kubeconfig.server),
        });
        let requests: Vec<Request> = leaves.chain(kubeconfigs).collect();
        if let Some(path) = requests.iter().flat_map(Request::paths).find(|path| disk::exists(path)) {
            bail!("{} already exists, so nothing was written; move it away, or name other folders", path.display());
        }
        let keys = PrivateKey::generate_many(renderer.key_algorithm(), requests.len())?;
        let mut announced: Option<&Path> = None;
        for (request, key) in requests.iter().zip(&keys) {
            if announced.replace(&request.folder) != Some(&request.folder) {
                invocation.terminal.output(&format!("generating keys and CSRs in {}\n", request.folder.display()));
            }
            request.write(key, &renderer.cluster.cluster_name)?;
            invocation.terminal.output(&format!("  {}\n", request.name));
        }
        Ok(())
    }
}

impl Request {
    /// The key's file and the request's.
    fn paths(&self) -> [PathBuf; 2] {
        let extensions = [if self.server.is_some() { "" } else { ".key" }, ".csr"];
        extensions.map(|extension| self.folder.join(format!("{}{extension}", self.name)))
    }

    fn write(&self, key: &PrivateKey, cluster: &str) -> Result<()> {
        let [key_path, request_path] = self.paths();
        let holder = match &self.server {
            Some(server) => Kubeconfig::unsigned(cluster, server, &self.spec.common_name, key).to_yaml()?,
            None => key.to_pem(),
        };
        disk::write(key_path, holder, 0o600)?;
        Ok(disk::write(request_path, signing_request(&self.spec, key)?, 0o600)?)
    }
}
