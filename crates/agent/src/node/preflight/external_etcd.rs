//! `ExternalEtcdVersion` and `ExternalEtcdClientCertificates`.

use std::time::Duration;

use kubewright_catalog::Version;
use kubewright_config::ExternalEtcd;
use kubewright_host::http::{Client, Trust};
use kubewright_host::{disk, poll};
use kubewright_model::etcd::oldest_external;
use kubewright_model::parallel::at_once;
use kubewright_model::{Context, Error, Result};
use serde_json::Value;

use super::Preflight;

const CHECK: &str = "ExternalEtcdVersion";
const REPLY_LIMIT: Duration = Duration::from_secs(10);
/// As long as kubeadm's four tries span. etcd is often started by the script that then runs `init`.
const PATIENCE: Duration = Duration::from_secs(15);

impl Preflight<'_> {
    /// Whether the files with which to reach etcd are there.
    pub(super) fn external_etcd_files(&mut self, etcd: &ExternalEtcd) -> bool {
        let files = [&etcd.ca_file, &etcd.cert_file, &etcd.key_file];
        let missing: Vec<_> = files.into_iter().filter(|path| !path.is_empty() && !disk::exists(path)).collect();
        for path in &missing {
            self.error("ExternalEtcdClientCertificates", format!("{path} doesn't exist"));
        }
        missing.is_empty()
    }

    /// A new cluster needs every endpoint to answer, with a release that kubeadm takes.
    pub(super) fn require_external_etcd(&mut self, etcd: &ExternalEtcd, kubernetes: &Version) {
        faults(etcd, kubernetes, PATIENCE).into_iter().for_each(|fault| self.error(CHECK, fault));
    }

    /// A cluster that runs on it already is only told, since kubeadm goes on without asking.
    pub fn advise_on_external_etcd(&self, etcd: &ExternalEtcd, kubernetes: &Version) {
        faults(etcd, kubernetes, Duration::ZERO).iter().for_each(|fault| self.warn(CHECK, fault));
    }
}

fn faults(etcd: &ExternalEtcd, kubernetes: &Version, patience: Duration) -> Vec<String> {
    let endpoints = if etcd.http_endpoints.is_empty() { &etcd.endpoints } else { &etcd.http_endpoints };
    let oldest = oldest_external(kubernetes);
    let fault = |endpoint: &String| match version(etcd, endpoint, patience) {
        Ok(version) if version >= oldest => None,
        Ok(version) => {
            Some(format!("{endpoint} runs etcd {version}, and Kubernetes {kubernetes} wants {oldest} or later"))
        }
        Err(error) => Some(error.full_message()),
    };
    at_once(endpoints, fault).into_iter().flatten().collect()
}

fn version(etcd: &ExternalEtcd, endpoint: &str, patience: Duration) -> Result<Version> {
    let read = |path: &String| (!path.is_empty()).then(|| disk::read(path)).transpose();
    let (authority, certificate, key) = (read(&etcd.ca_file)?, read(&etcd.cert_file)?, read(&etcd.key_file)?);
    let trust = authority.as_deref().map_or(Trust::System, Trust::Authority);
    let doing = format!("cannot ask etcd at {endpoint} for its version");
    let client = Client::new(trust, certificate.as_deref().zip(key.as_deref()), REPLY_LIMIT).context(&doing)?;
    let ask = || match client.get(&format!("{}/version", endpoint.trim_end_matches('/'))).context(&doing)? {
        reply if reply.status >= 500 => Err(Error::new(format!("{doing}: it answers {}", reply.status))),
        reply => Ok(reply),
    };
    let reply: Value = serde_json::from_slice(&poll::retry(patience, |_| true, ask)?.body).context(&doing)?;
    reply["etcdserver"].as_str().and_then(|version| version.parse().ok()).context(doing)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// An etcd 3.5.16 that first drops a connection and then answers 503.
    fn starting_etcd() -> ExternalEtcd {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoints = vec![format!("http://{}", listener.local_addr().unwrap())];
        std::thread::spawn(move || {
            for (count, mut stream) in listener.incoming().flatten().skip(1).enumerate() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let status = if count == 0 { 503 } else { 200 };
                write!(stream, "HTTP/1.0 {status} X\r\n\r\n{{\"etcdserver\": \"3.5.16\"}}").unwrap();
            }
        });
        ExternalEtcd { endpoints, ..ExternalEtcd::default() }
    }

    #[test]
    fn an_etcd_that_is_starting_is_asked_again_and_judged_by_the_release() {
        let etcd = starting_etcd();
        assert_eq!(faults(&etcd, &Version::new(1, 33, 4), PATIENCE), [""; 0]);
        let found = faults(&etcd, &Version::new(1, 34, 3), PATIENCE);
        assert!(matches!(&found[..], [fault] if fault.ends_with("wants v3.5.24 or later")), "{found:?}");
    }
}
