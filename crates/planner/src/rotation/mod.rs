//! Replacing a key or an address in three stages: accept the new, use the new, drop the old.

mod begin;
pub mod dependents;
mod encryption;
mod kubelet;
mod turn;

use std::collections::BTreeMap;

use kubewright_config::{ClusterConfiguration, Duration};
use kubewright_model::rotation::{Pair, Subject};
use serde::{Deserialize, Serialize};

pub use begin::subject;
pub use encryption::config_at;
pub use kubelet::{kubelet_certificates, sign_for_kubelet};
pub use turn::Turn;

/// What the user has asked to replace.
#[derive(Clone, Serialize, Deserialize)]
pub enum Wish {
    Certificates,
    /// By name, each with the CA that the user supplies.
    Authorities {
        cas: BTreeMap<String, Option<Pair>>,
        algorithm: Option<String>,
        validity: Option<Duration>,
    },
    Tokens,
    Encryption,
    /// The new `controlPlaneEndpoint`, and the config's `apiServer.certSANs`.
    Endpoint {
        to: String,
        kept_names: Vec<String>,
    },
}

impl Wish {
    /// The move that `file` asks of a cluster with this stored endpoint. None is ever taken away.
    pub fn to_move(file: &ClusterConfiguration, stored: &str, is_moving: bool) -> Option<Self> {
        let to = file.control_plane_endpoint.clone();
        (is_moving || !to.is_empty() && to != stored)
            .then(|| Self::Endpoint { to, kept_names: file.api_server.cert_sans.clone() })
    }

    /// A move keeps the old name if the config asks for that, be it only when the move is resumed.
    pub fn amend(&self, subject: &mut Subject) {
        if let (Self::Endpoint { kept_names, .. }, Subject::Endpoint { urls, keeps_old_name, .. }) = (self, subject) {
            *keeps_old_name |= kept_names.iter().any(|name| name == begin::host_of(&urls.old));
        }
    }

    pub fn is_for(&self, subject: &Subject) -> bool {
        matches!(
            (self, subject),
            (Self::Certificates, Subject::Certificates)
                | (Self::Authorities { .. }, Subject::Authorities(_))
                | (Self::Tokens, Subject::Tokens(_))
                | (Self::Encryption, Subject::Encryption(_))
                | (Self::Endpoint { .. }, Subject::Endpoint { .. })
        )
    }
}

/// The blocks of a PEM text, each without its white space.
fn blocks(text: &str) -> impl Iterator<Item = (&str, String)> {
    let starts = Vec::from_iter(text.match_indices("-----BEGIN ").map(|(at, _)| at).chain([text.len()]));
    let parts = Vec::from_iter(starts.windows(2).filter_map(|pair| text.get(pair[0]..pair[1])));
    parts.into_iter().filter_map(|part| {
        let block = part.get(..part.rfind("-----")? + 5)?;
        Some((block, block.split_whitespace().collect()))
    })
}

/// Whether `text` has the first block of `pair`.
pub fn holds(text: &str, pair: &Pair) -> bool {
    blocks(&pair.public).next().is_some_and(|(_, first)| blocks(text).any(|(_, own)| own == first))
}
