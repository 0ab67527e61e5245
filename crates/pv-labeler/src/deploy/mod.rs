//! The `manifests` command.

mod objects;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use kubewright_pki::{Algorithm, Authority, CertSpec, Certificate, PrivateKey, Usage};

use self::objects::{NAME, Tls};
use crate::cloud_config;

/// Nothing renews a certificate made here, and its expiry would block every new GCE volume.
const CERTIFICATE_VALIDITY: Duration = Duration::from_hours(10 * 365 * 24);

#[derive(clap::Args)]
pub struct Options {
    /// The gce.conf that the rest of the cluster uses. It is copied into a Secret.
    #[arg(long, value_name = "FILE")]
    cloud_config: PathBuf,
    /// The image built from the project's Containerfile.
    #[arg(long)]
    image: String,
    /// The namespace to run in. It must exist.
    #[arg(long, default_value = "kube-system")]
    namespace: String,
    /// Make no certificate: trust this CA, and expect the Secret kubewright-pv-labeler-tls to exist.
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A Secret whose `key.json` holds application default credentials.
    #[arg(long, value_name = "NAME")]
    credentials_secret: Option<String>,
    /// An environment variable for the webhook, such as GCE_METADATA_HOST or HTTPS_PROXY.
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

/// Writes the objects to standard output as YAML documents.
pub fn print(options: &Options) -> Result<()> {
    let (gce_conf, _) = cloud_config::load(&options.cloud_config)?;
    let tls = match &options.ca_file {
        Some(path) => {
            let bundle = Certificate::bundle_from_pem(cloud_config::read_text(path)?).unwrap_or_default();
            let ca = Some(bundle.iter().map(Certificate::to_pem).collect::<String>()).filter(|ca| !ca.is_empty());
            Tls { ca: ca.with_context(|| format!("{} holds no PEM certificate", path.display()))?, pair: None }
        }
        None => new_certificate(&options.namespace).context("cannot make the serving certificate")?,
    };
    let mut text = String::new();
    for object in objects::all(options, &gce_conf, &tls) {
        text += "---\n";
        text += &kubewright_yaml::to_yaml(&object)?;
    }
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the manifests"),
        _ => Ok(()),
    }
}

/// The CA's key is thrown away, so that it can sign nothing else.
fn new_certificate(namespace: &str) -> Result<Tls> {
    let new_key = || PrivateKey::generate(Algorithm::EcdsaP256);
    let authority = Authority::create(&format!("{NAME}-ca"), new_key()?, CERTIFICATE_VALIDITY)?;
    let spec = CertSpec {
        common_name: NAME.into(),
        dns_names: vec![format!("{NAME}.{namespace}.svc")],
        usages: vec![Usage::Server],
        validity: CERTIFICATE_VALIDITY,
        ..CertSpec::default()
    };
    let key = new_key()?;
    let certificate = authority.issue(&spec, &key)?;
    Ok(Tls { ca: authority.certificate().to_pem(), pair: Some((certificate.to_pem(), key.to_pem())) })
}
