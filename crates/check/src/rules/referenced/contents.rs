//! Whether a file that is not YAML holds what its reader expects. No answer quotes the file.

use kubewright_render::{Certificate, PrivateKey};

/// What a component reads a file as.
#[derive(Clone, Copy)]
pub(super) enum Holds {
    Certificates,
    /// Certificates, or nothing at all.
    Authorities,
    PrivateKey,
    /// Keys of either half, or certificates.
    PublicKeys,
    Tokens,
    AbacPolicy,
    /// A document that has this word.
    Document(&'static str),
    /// A YAML map, or nothing.
    Settings,
}

impl Holds {
    /// What `text` lacks, in words that read on from the file's name.
    pub(super) fn fault(self, text: &str) -> Option<&'static str> {
        let mut tags =
            text.lines().filter_map(|line| line.strip_prefix("-----BEGIN ")?.trim_end().strip_suffix("-----"));
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let is_key = |tag: &str| tag.ends_with("PRIVATE KEY");
        match self {
            Self::Authorities if text.is_empty() => None,
            Self::Certificates | Self::Authorities => {
                (!tags.any(|tag| tag == "CERTIFICATE")).then_some("holds no certificate in PEM form")
            }
            Self::PrivateKey if text.contains("ENCRYPTED") => Some("holds a key that needs a passphrase"),
            Self::PrivateKey => (!tags.any(is_key)).then_some("holds no private key in PEM form"),
            Self::PublicKeys => {
                (!tags.any(|tag| tag.ends_with(" KEY") || tag == "CERTIFICATE")).then_some("holds no key in PEM form")
            }
            Self::Tokens => lines
                .any(|line| line.matches(',').count() < 2)
                .then_some("has a line without a token, a user and an ID parted by commas"),
            Self::AbacPolicy => lines
                .filter(|line| !line.trim_start().starts_with('#'))
                .any(|line| !serde_json::from_str::<serde_json::Value>(line).is_ok_and(|policy| policy.is_object()))
                .then_some("has a line that is not one whole JSON object"),
            Self::Settings => lines
                .any(|line| !line.starts_with(['#', '-']))
                .then_some("holds no settings")
                .filter(|_| !text.contains(':')),
            Self::Document(word) => {
                (!text.contains(word)).then_some("holds no document of the kind that is read there")
            }
        }
    }
}

/// Whether the first certificate is known to be another key's.
pub(super) fn is_mismatch(certificate: &str, key: &str) -> bool {
    let pair = Certificate::from_pem(certificate).ok().zip(PrivateKey::from_pem(key).ok());
    pair.is_some_and(|(certificate, key)| !certificate.matches_key(&key))
}

/// Whether a chain of certificates is known to lead to none of the `authorities`.
pub(super) fn is_untrusted(chain: &str, authorities: &str) -> bool {
    let both = Certificate::bundle_from_pem(chain).ok().zip(Certificate::bundle_from_pem(authorities).ok());
    both.is_some_and(|(chain, roots)| {
        // Names decide, since a signature of a kind that cannot be verified here may be sound.
        let is_issued = |link: &Certificate| roots.iter().any(|root| root == link || root.subject() == link.issuer());
        !chain.iter().any(is_issued)
    })
}
