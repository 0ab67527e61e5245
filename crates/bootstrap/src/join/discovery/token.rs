//! Discovery by token. The token's signature vouches for `cluster-info`, and the pin for the CA in it.
//! The token itself is not sent to anyone here.

use std::time::Duration;

use kubewright_config::BootstrapTokenDiscovery;
use kubewright_host::kube::{self, Api};
use kubewright_host::poll;
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{BootstrapToken, Certificate, Credentials, Kubeconfig, Pin};
use serde_json::Value;

use super::{ASK_EVERY, NEW_TOKEN_HELP, PHASE, Search, api_of, authority_of, not_found, published, with_credentials};

/// A controller manager signs at once, and a new leader takes over within this time. After it the token is unknown.
const SIGNING_WAIT: Duration = Duration::from_secs(30);

/// With `patient`, a missing signature is waited for as long as a missing server.
pub(super) fn find(config: &BootstrapTokenDiscovery, search: &Search<'_>, patient: bool) -> Result<Kubeconfig> {
    let token: BootstrapToken = config.token.expose().parse().context("cannot use the discovery token")?;
    let pins: Result<Vec<Pin>, _> = config.ca_cert_hashes.iter().map(|hash| hash.parse()).collect();
    let pins = pins.context("cannot use the CA's hash")?;
    let server = format!("https://{}", config.api_server_endpoint);

    let stranger = Api::unverified(&server).context(format!("cannot make a client for {server}"))?;
    let data = signed_data(&stranger, &token, search, if patient { search.limit } else { SIGNING_WAIT })?;
    let kubeconfig = verified(&data, &token, &pins)?;
    if pins.is_empty() {
        search.reporter.warn("the CA is not pinned, so anybody who has the token can pose as the cluster");
        return Ok(kubeconfig);
    }

    // Whoever knows the token can sign, and a CA certificate is public. Only the cluster has a key that it vouches for.
    let trusted = api_of(&with_credentials(&server, authority_of(&kubeconfig)?, Credentials::None))?;
    if search.cluster_info(&trusted, |_| false).map_err(not_found)?["kubeconfig"] != data["kubeconfig"] {
        return Err(Error::with_help(
            "cluster-info differed when it was read again over a verified connection, so it was tampered with",
            "look for a proxy between this node and the cluster, and delete the token",
        ));
    }
    search.reporter.step(PHASE, &format!("Verified the signature and the CA of the cluster at {server}"));
    Ok(kubeconfig)
}

fn signed_data(api: &Api, token: &BootstrapToken, search: &Search<'_>, limit: Duration) -> Result<Value> {
    let signed = poll::every(ASK_EVERY, limit, || {
        // A cluster that is still being made has not yet opened cluster-info to strangers.
        let data = search.cluster_info(api, kube::Error::is_forbidden).map_err(not_found)?;
        search.reporter.progress(&format!("waiting for the cluster to sign for the token {}", token.id()));
        Ok::<_, Error>(data.get(token.signature_key()).is_some().then_some(data))
    })?;
    signed.ok_or_else(|| {
        Error::with_help(
            format!(
                "cluster-info has no signature for the token {}: it has expired, was deleted or is mistyped, \
                 or no controller manager is running",
                token.id()
            ),
            NEW_TOKEN_HELP,
        )
    })
}

fn verified(data: &Value, token: &BootstrapToken, pins: &[Pin]) -> Result<Kubeconfig> {
    let text = |key: &str| data[key].as_str().unwrap_or_default();
    if !token.verify(text("kubeconfig"), text(&token.signature_key())) {
        return Err(Error::with_help(
            format!(
                "the signature of cluster-info does not match the token {}: \
                 either the token's secret is mistyped, or the answer is forged",
                token.id()
            ),
            NEW_TOKEN_HELP,
        ));
    }
    let kubeconfig = published(data)?;
    let theirs: Vec<Pin> = kubeconfig.authority_certificates().iter().flatten().map(Certificate::pin).collect();
    if !pins.is_empty() && !theirs.iter().any(|pin| pins.contains(pin)) {
        let list = |pins: &[Pin]| pins.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        return Err(Error::with_help(
            format!("the cluster's CA is not the pinned one: its hash is {}, and not {}", list(&theirs), list(pins)),
            "this may be another cluster or an impostor: take --discovery-token-ca-cert-hash from a control plane, \
             never from this message",
        ));
    }
    Ok(kubeconfig)
}

#[cfg(test)]
mod tests {
    use kubewright_pki::{Algorithm, Authority, PrivateKey};
    use serde_json::json;

    use super::*;

    fn authority() -> Certificate {
        let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
        Authority::create("kubernetes", key, Duration::from_secs(60)).unwrap().certificate().clone()
    }

    #[test]
    fn both_the_signature_and_the_pin_must_hold() {
        let token: BootstrapToken = "abcdef.0123456789abcdef".parse().unwrap();
        let (ours, other) = (authority(), authority());
        let text = |ca: &Certificate| Kubeconfig::cluster_info("https://192.0.2.1:6443", ca.into()).to_yaml().unwrap();
        let verdict = |shown: &Certificate, signed: &Certificate, pins: &[Pin]| {
            let data = json!({"kubeconfig": text(shown), token.signature_key(): token.sign(&text(signed))});
            verified(&data, &token, pins).map(drop).map_err(|error| error.to_string())
        };
        assert_eq!(verdict(&ours, &ours, &[other.pin(), ours.pin()]), Ok(()));
        assert!(verdict(&other, &other, &[ours.pin()]).unwrap_err().contains("not the pinned one"));
        assert!(verdict(&other, &ours, &[]).unwrap_err().contains("forged"));
    }
}
