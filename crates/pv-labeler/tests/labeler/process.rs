//! The real binary on loopback, with every Google endpoint aimed at a stand-in. The benchmark uses it too.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use kubewright_gce_standin::{Cloud, StandIn};
use kubewright_pki::{Algorithm, Authority, CertSpec, PrivateKey, Usage};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A stand-in, and the files of a labeller that has not started yet.
pub struct Setup {
    pub cloud: StandIn,
    pub folder: TempDir,
    pub ca: reqwest::Certificate,
    pub command: Command,
}

impl Setup {
    /// `keys` are further lines of gce.conf, in which `STANDIN` stands for the stand-in's address.
    pub fn new(cloud: Cloud, keys: &str) -> Self {
        let cloud = StandIn::start(([127, 0, 0, 1], 0).into(), cloud).unwrap();
        let folder = TempDir::new().unwrap();
        let keys = keys.replace("STANDIN", &cloud.address().to_string());
        let conf = format!("[global]\napi-endpoint = {}\n{keys}\n", cloud.api_endpoint());
        fs::write(folder.path().join("gce.conf"), conf).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubewright-pv-labeler"));
        // No proxy and no credentials of whoever runs the tests.
        command.env_clear().env("HOME", folder.path()).env("GCE_METADATA_HOST", cloud.address().to_string());
        command.env("SSL_CERT_FILE", "tls.crt").current_dir(&folder).stderr(Stdio::piped());
        command.args(["serve", "--cloud-config=gce.conf", "--listen=127.0.0.1:0"]);
        command.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]);
        Self { cloud, ca: write_certificate(folder.path()), folder, command }
    }

    /// Waits until it listens. The error is its log.
    pub fn start(mut self) -> Result<Labeler, String> {
        let mut child = self.command.spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut labeler = Labeler { child, log, start_log: String::new(), url: String::new(), setup: self };
        while let Some(Ok(line)) = labeler.log.next() {
            if let Some((_, address)) = line.split_once("listening on ") {
                labeler.url = format!("https://{address}");
                return Ok(labeler);
            }
            labeler.start_log += &(line + "\n");
        }
        assert_eq!(labeler.child.wait().unwrap().code(), Some(1));
        Err(labeler.start_log.clone())
    }
}

/// A running labeller. It is killed when dropped.
pub struct Labeler {
    pub child: Child,
    pub log: Lines<BufReader<ChildStderr>>,
    pub start_log: String,
    pub url: String,
    pub setup: Setup,
}

impl Drop for Labeler {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Writes `tls.crt` and `tls.key` under a new CA, and returns that CA.
pub fn write_certificate(folder: &Path) -> reqwest::Certificate {
    let validity = Duration::from_hours(1);
    let new_key = || PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    let (authority, key) = (Authority::create("ca", new_key(), validity).unwrap(), new_key());
    let spec = CertSpec {
        common_name: "labeler".into(),
        ips: vec![[127, 0, 0, 1].into()],
        usages: vec![Usage::Server],
        validity,
        ..CertSpec::default()
    };
    fs::write(folder.join("tls.crt"), authority.issue(&spec, &key).unwrap().to_pem()).unwrap();
    fs::write(folder.join("tls.key"), key.to_pem()).unwrap();
    reqwest::Certificate::from_pem(authority.certificate().to_pem().as_bytes()).unwrap()
}

/// An in-tree volume that says nothing of its zone.
pub fn in_tree(disk: &str) -> Value {
    json!({"kind": "PersistentVolume", "metadata": {"name": "pv"}, "spec": {"gcePersistentDisk": {"pdName": disk}}})
}

/// What the API server sends when `volume` is created.
pub fn review_of(volume: &Value) -> Value {
    let kind = json!({"group": "", "version": "v1", "kind": "PersistentVolume"});
    let request = json!({"uid": "uid-1", "kind": kind, "operation": "CREATE", "object": volume});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}
