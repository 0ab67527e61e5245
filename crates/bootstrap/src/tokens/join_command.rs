//! The `join` command that `init` and `token create` print. Other programs scrape it, so every space is kubeadm's.

use kubewright_model::{Context, Result};
use kubewright_pki::{BootstrapToken, CertificateKey, Kubeconfig};

const WITHHELD: &str = "<value withheld>";

/// The command for one cluster and token. It holds the token, so it has no `Debug`.
pub struct JoinCommand(String);

impl JoinCommand {
    /// The server and the CAs are those of `kubeconfig`, which must embed them. With no token, its place is marked.
    pub fn new(program: &str, kubeconfig: &Kubeconfig, token: Option<&BootstrapToken>) -> Result<Self> {
        let authorities = kubeconfig.authority_certificates().context("cannot read the kubeconfig's CA")?;
        let pins: String =
            authorities.iter().map(|ca| format!("--discovery-token-ca-cert-hash {} ", ca.pin())).collect();
        let endpoint = kubeconfig.server().trim_start_matches("https://");
        let token = token.map_or_else(|| WITHHELD.to_owned(), BootstrapToken::expose);
        Ok(Self(format!("{program} join {endpoint} --token {token} \\\n\t{pins}")))
    }

    /// The command for a worker.
    pub fn worker(&self) -> String {
        self.0.clone()
    }

    /// The command for a control plane. `key` is that of the uploaded certificates, if there are any.
    pub fn control_plane(&self, key: Option<&CertificateKey>, withhold_key: bool) -> String {
        let shown = key.map(|key| if withhold_key { WITHHELD.to_owned() } else { key.expose() });
        let flag = shown.map(|key| format!("--certificate-key {key}")).unwrap_or_default();
        format!("{}\\\n\t--control-plane {flag}", self.0)
    }

    /// Either command without its line breaks.
    pub fn on_one_line(command: &str) -> String {
        command.replace("\\\n\t", "")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kubewright_pki::{Algorithm, Authority, PrivateKey};

    use super::*;

    #[test]
    fn the_layout_is_kubeadms() {
        let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
        let ca = Authority::create("ca", key, Duration::from_secs(60)).unwrap();
        let kubeconfig = Kubeconfig::cluster_info("https://[::1]:6443", ca.certificate().into());
        let command = JoinCommand::new("kubeadm", &kubeconfig, None).unwrap();
        let pin = ca.certificate().pin();
        let worker = format!("kubeadm join [::1]:6443 --token {WITHHELD} \\\n\t--discovery-token-ca-cert-hash {pin} ");
        assert_eq!(command.worker(), worker);
        let key = CertificateKey::generate().unwrap();
        let control_plane = format!("{worker}\\\n\t--control-plane --certificate-key {WITHHELD}");
        assert_eq!(command.control_plane(Some(&key), true), control_plane);
    }
}
