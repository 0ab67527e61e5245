//! What was served before a change must be served after it, whichever setting would cut it off.

use std::time::Duration;

use kubewright_host::kube::Api;
use kubewright_host::{disk, poll};
use kubewright_model::journal::Clients;
use kubewright_model::{Error, Result};

use super::machine::ThisNode;
use super::read_back::kubelet_has;
use crate::access::own_api;
use crate::local;
use crate::probes::settings_in_effect;
use crate::rehearsal::pod_tokens;

const PATIENCE: Duration = Duration::from_secs(15);

/// What this node's API server was seen to do. The default is nothing.
#[derive(Default)]
pub(crate) struct Served {
    pub reaches_kubelet: bool,
    /// Some of this node's running Pods' tokens, each with its file.
    tokens: Vec<(String, String)>,
}

impl Served {
    /// Looks. On a worker there is nothing to see.
    pub fn now(node: &ThisNode<'_>) -> Self {
        let (true, Ok(api), Ok((name, _))) = (local::is_control_plane(), own_api(), node.identity()) else {
            return Self::default();
        };
        let tokens = pod_tokens().filter_map(|path| Some((disk::read_text(&path).ok()?, path)));
        let tokens = tokens.filter(|(token, _)| accepts(&api, token)).collect();
        Self { reaches_kubelet: settings_in_effect(&api, name).is_ok(), tokens }
    }

    /// Fails if `clients` were served then and are not now.
    pub fn require(&self, node: &ThisNode<'_>, clients: Clients) -> Result<()> {
        match clients {
            Clients::Exec if self.reaches_kubelet => {
                kubelet_has(&own_api()?, node.identity()?.0, &Vec::new(), node.reporter)
            }
            Clients::Exec => Ok(()),
            Clients::Tokens => {
                let api = own_api()?;
                // A token ends with its Pod, and a Pod may have ended meanwhile.
                let are_accepted = || {
                    let mut left = self.tokens.iter().filter(|(_, path)| disk::exists(path)).peekable();
                    Ok::<_, Error>((left.peek().is_none() || left.any(|(token, _)| accepts(&api, token))).then_some(()))
                };
                poll::every(Duration::from_secs(1), PATIENCE, are_accepted)?.ok_or_else(|| {
                    Error::with_help(
                        "kube-apiserver no longer accepts the tokens of running Pods",
                        "keep the old public key among its --service-account-key-file flags, beside the new one",
                    )
                })
            }
        }
    }
}

fn accepts(api: &Api, token: &str) -> bool {
    api.without_retries(Duration::from_secs(5)).accepts_token(token).is_ok()
}
