//! The serving certificate, replaced without a restart when its files change.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::cloud_config::read_text;
use crate::log;
use crate::metrics::Metrics;

/// The kubelet swaps a Secret's files by renaming a link above them, which file watches miss, so they are compared.
const POLL: Duration = Duration::from_millis(500);

/// A certificate and key pair on disk.
pub struct Certificate {
    files: [PathBuf; 2],
    texts: [String; 2],
    current: Arc<Current>,
}

#[derive(Debug)]
struct Current(RwLock<Arc<CertifiedKey>>);

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

impl Certificate {
    pub fn load(certificate: &Path, key: &Path) -> Result<Self> {
        let files = [certificate.to_owned(), key.to_owned()];
        let texts = [read_text(certificate)?, read_text(key)?];
        let current = Arc::new(Current(RwLock::new(decode(&files, &texts)?)));
        Ok(Self { files, texts, current })
    }

    pub fn acceptor(&self) -> Result<TlsAcceptor> {
        let mut config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self.current.clone());
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }

    /// Runs for ever. A pair that does not work, such as one that is half replaced, leaves the old one in use.
    pub async fn follow_changes(mut self, metrics: Arc<Metrics>) {
        loop {
            tokio::time::sleep(POLL).await;
            let texts = self.files.each_ref().map(|file| read_text(file).unwrap_or_default());
            if texts == self.texts {
                continue;
            }
            self.texts = texts;
            match decode(&self.files, &self.texts) {
                Ok(pair) => {
                    *self.current.0.write().unwrap_or_else(PoisonError::into_inner) = pair;
                    metrics.count_certificate_reload("loaded");
                    log::info("loaded a new serving certificate");
                }
                Err(error) => {
                    metrics.count_certificate_reload("rejected");
                    log::warning(format_args!("keeping the old serving certificate: {error:#}"));
                }
            }
        }
    }
}

fn decode([certificate_file, key_file]: &[PathBuf; 2], [certificate, key]: &[String; 2]) -> Result<Arc<CertifiedKey>> {
    let (certificate_file, key_file) = (certificate_file.display(), key_file.display());
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(certificate.as_bytes()).collect::<Result<_, _>>().unwrap_or_default();
    ensure!(!chain.is_empty(), "{certificate_file} holds no PEM certificate");
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
    let key = key.with_context(|| format!("{key_file} holds no PEM private key"))?;
    let pair = CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider());
    Ok(Arc::new(pair.with_context(|| format!("{key_file} is not the key of {certificate_file}"))?))
}
