//! What `init` prints for other nodes to join with.

use anyhow::{Context, Result};
use kubewright_lab::{Config, Node, Release};
use serde_json::json;

/// The parts of the printed join commands. Change one to make a wrong command.
#[derive(Debug, Clone)]
pub struct Invitation {
    pub endpoint: String,
    pub token: String,
    pub ca_pin: String,
    /// Empty without `--upload-certs`.
    pub certificate_key: String,
}

impl Invitation {
    /// Reads the standard output of either tool's `init`.
    pub fn from_init(output: &str) -> Result<Self> {
        let words: Vec<&str> = output.split_whitespace().collect();
        let after = |flag: &str, step: isize| {
            let at = words.iter().rposition(|word| *word == flag)?;
            Some((*words.get(at.checked_add_signed(step)?)?).to_owned())
        };
        let needed = |flag, step| after(flag, step).with_context(|| format!("init printed no {flag}:\n{output}"));
        Ok(Self {
            endpoint: needed("--token", -1)?,
            token: needed("--token", 1)?,
            ca_pin: needed("--discovery-token-ca-cert-hash", 1)?,
            certificate_key: after("--certificate-key", 1).unwrap_or_default(),
        })
    }

    /// The arguments that join a worker, from `join` on.
    pub fn worker(&self) -> String {
        let Self { endpoint, token, ca_pin, .. } = self;
        let lab = "--ignore-preflight-errors SystemVerification";
        format!("join {endpoint} --token {token} --discovery-token-ca-cert-hash {ca_pin} {lab}")
    }

    /// The arguments that join `node` as a control plane.
    pub fn control_plane(&self, node: &Node) -> String {
        let (key, address) = (&self.certificate_key, node.address());
        format!("{} --control-plane --certificate-key {key} --apiserver-advertise-address {address}", self.worker())
    }

    /// A config that joins a worker.
    pub fn worker_config(&self, release: Release) -> Config {
        Config::join(release, &self.token, &self.ca_pin)
            .set("join.discovery.bootstrapToken.apiServerEndpoint", &*self.endpoint)
    }

    /// A config that joins `node` as a control plane.
    pub fn control_plane_config(&self, release: Release, node: &Node) -> Config {
        let own =
            json!({"certificateKey": self.certificate_key, "localAPIEndpoint": {"advertiseAddress": node.address()}});
        self.worker_config(release).set("join.controlPlane", own)
    }
}
