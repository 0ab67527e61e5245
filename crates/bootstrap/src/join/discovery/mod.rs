//! How a node learns where the cluster is and which CA to trust, and with what it first signs in.

mod file;
mod token;

use std::time::Duration;

use kubewright_config::{Doc, JoinConfiguration};
use kubewright_host::kube::{self, Api, Kind};
use kubewright_host::poll::{self, Deadline};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::stored::ConfigMapKey;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_pki::{Credentials, Kubeconfig, Material};
use serde_json::Value;

use super::Options;

const PHASE: &str = "discovery";
const ASK_EVERY: Duration = Duration::from_millis(250);
const REPLY_LIMIT: Duration = Duration::from_secs(10);
/// A wait that is longer than this says what it waits for.
const QUIET_WAIT: Duration = Duration::from_secs(2);
/// A new token, and the rights of a new cluster's tokens, take a moment to reach every API server.
const NEW_TOKEN_WAIT: Duration = Duration::from_secs(5);
const NEW_TOKEN_HELP: &str = "get a new join command with `token create --print-join-command` on a control plane";

/// A cluster that has proved who it is.
pub(super) struct Found {
    /// What the kubelet bootstraps with.
    pub kubeconfig: Kubeconfig,
    /// The cluster, as the user of that kubeconfig.
    pub api: Api,
}

/// Finds and verifies the cluster. It changes nothing.
pub(super) fn discover(config: &Doc<JoinConfiguration>, options: &Options, reporter: &dyn Reporter) -> Result<Found> {
    let discovery = &config.discovery;
    let search = Search { limit: config.timeouts.discovery.to_std(), reporter };
    let mut found = match (&discovery.bootstrap_token, &discovery.file) {
        (Some(by_token), _) => {
            token::find(by_token, &search, options.as_kubeadm || config.is_written("timeouts.discovery"))?
        }
        (None, Some(by_file)) => file::find(&by_file.kube_config_path, &search)?,
        (None, None) => {
            return Err(Error::new("the config says neither a token nor a file to discover the cluster by"));
        }
    };
    options.detour.iter().for_each(|server| found.set_server(server));
    let kubeconfig = match discovery.tls_bootstrap_token.expose() {
        "" if found.user_name().is_some() => found,
        "" => {
            return Err(Error::with_help(
                "the discovery file names no user, so the kubelet has nothing to sign in with",
                "give a token with --tls-bootstrap-token or discovery.tlsBootstrapToken",
            ));
        }
        token => with_credentials(found.server(), authority_of(&found)?, Credentials::Token(token.to_owned())),
    };
    let api = api_of(&kubeconfig)?.with_patience(config.timeouts.kubernetes_api_call.to_std());
    require_accepted(&api)?;
    Ok(Found { kubeconfig, api })
}

fn require_accepted(api: &Api) -> Result<()> {
    let is_refused = |error: &kube::Error| error.is_unauthorized() || error.is_forbidden();
    match poll::retry(NEW_TOKEN_WAIT, is_refused, || {
        api.get(kube::Kind::CONFIG_MAP, NAMESPACE, ConfigMapKey::CLUSTER.config_map)
    }) {
        Err(error) if error.is_unauthorized() => Err(Error::with_help(
            "the cluster does not accept the bootstrap credentials: the token has expired, was deleted or is mistyped",
            NEW_TOKEN_HELP,
        )),
        answer => answer.map(drop).context("cannot read the cluster's configuration"),
    }
}

fn with_credentials(server: &str, authority: Material, credentials: Credentials) -> Kubeconfig {
    Kubeconfig::new("kubernetes", server, authority, "tls-bootstrap-token-user", credentials)
}

fn authority_of(kubeconfig: &Kubeconfig) -> Result<Material> {
    kubeconfig.authority().context("the cluster's kubeconfig names no CA, so nothing can be verified")
}

fn api_of(kubeconfig: &Kubeconfig) -> Result<Api> {
    let doing = format!("cannot make a client for {}", kubeconfig.server());
    Api::from_text(&kubeconfig.to_yaml().context(&doing)?).context(doing)
}

/// The wait for a cluster, which may be starting at the same time as this node.
struct Search<'a> {
    limit: Duration,
    reporter: &'a dyn Reporter,
}

impl Search<'_> {
    /// The data of `cluster-info`, or the refusal that no waiting is going to change.
    fn cluster_info(&self, api: &Api, passing: impl Fn(&kube::Error) -> bool) -> kube::Result<Value> {
        let api = api.without_retries(REPLY_LIMIT.min(self.limit.max(QUIET_WAIT)));
        let (deadline, mut warned) = (Deadline::after(self.limit), false);
        loop {
            let error = match api.get(Kind::CONFIG_MAP, "kube-public", "cluster-info") {
                Ok(Some(mut map)) => return Ok(map["data"].take()),
                Ok(None) => {
                    kube::Error::Malformed(format!("{} has no ConfigMap kube-public/cluster-info", api.server()))
                }
                Err(error) if error.is_transient() || passing(&error) => error,
                Err(error) => return Err(error),
            };
            if deadline.has_passed() {
                return Err(error);
            }
            if deadline.elapsed() >= QUIET_WAIT && !std::mem::replace(&mut warned, true) {
                let left = deadline.remaining().as_secs();
                self.reporter.warn(&format!("{error}; the cluster may be starting, so trying for {left}s more"));
            }
            self.reporter.progress(&format!("waiting for {}", api.server()));
            poll::sleep(ASK_EVERY)?;
        }
    }
}

fn not_found(error: kube::Error) -> Error {
    let help = match error {
        kube::Error::Interrupted(_) => return Error::Interrupted,
        kube::Error::Unreachable { .. } => "check the address and port, and that no firewall or proxy is in the way",
        kube::Error::Untrusted { .. } => {
            "use an address that is among the API server's certSANs, and check both clocks"
        }
        _ => "token discovery needs anonymous access to cluster-info; without that, use --discovery-file",
    };
    Error::with_help(format!("cannot discover the cluster: {error}"), help)
}

/// The kubeconfig that `cluster-info` publishes.
fn published(data: &Value) -> Result<Kubeconfig> {
    let text = data["kubeconfig"].as_str().context("the cluster-info ConfigMap holds no kubeconfig")?;
    let kubeconfig = Kubeconfig::parse(text).context("the kubeconfig in cluster-info is damaged")?;
    kubeconfig.authority_certificates().context("the CA in cluster-info is damaged")?;
    Ok(kubeconfig)
}
