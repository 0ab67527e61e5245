//! Whether a file that is not YAML holds what its reader expects. No answer quotes the file.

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
            Self::Document(word) => {
                (!text.contains(word)).then_some("holds no document of the kind that is read there")
            }
        }
    }
}
