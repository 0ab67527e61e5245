//! The `kubernetesVersion` field.

use std::str::FromStr;

use kubewright_catalog::{Minor, Version, VersionError};
use kubewright_yaml::{Document, Node};

/// What a `kubernetesVersion` asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WantedVersion {
    Exact(Version),
    /// A label such as `stable-1.34` or `ci/latest`, which only the network can resolve.
    Label(String),
}

impl WantedVersion {
    /// The release, where the text names one.
    pub fn minor(&self) -> Option<Minor> {
        match self {
            Self::Exact(version) => Some(version.minor()),
            Self::Label(label) => label.split_once('-')?.1.parse().ok(),
        }
    }
}

impl FromStr for WantedVersion {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let name = text.strip_prefix("release/").unwrap_or(text);
        let bare = name.strip_prefix("ci/").unwrap_or(name);
        let (channel, line) = bare.split_once('-').unwrap_or((bare, "1"));
        let is_line = line.split('.').count() <= 2 && line.split('.').all(|part| part.parse::<u8>().is_ok());
        if matches!(channel, "stable" | "latest") && is_line {
            return Ok(Self::Label(name.to_owned()));
        }
        bare.parse().map(Self::Exact)
    }
}

/// The ClusterConfiguration's `kubernetesVersion`, which decides by which release the documents are read.
pub fn written_version(documents: &[Document]) -> Option<&Node> {
    let cluster = documents.iter().map(|document| &document.root).find(|root| {
        crate::is_kubeadm_document(root) && root.get("kind").and_then(Node::as_str) == Some("ClusterConfiguration")
    })?;
    cluster.get("kubernetesVersion").filter(|node| node.as_str().is_some_and(|text| !text.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_told_from_versions() {
        let minor = |text: &str| text.parse::<WantedVersion>().map(|wanted| wanted.minor()).ok();
        assert_eq!(minor("stable"), Some(None));
        assert_eq!(minor("stable-1"), Some(None));
        assert_eq!(minor("ci/latest-1.34"), Some(Some(Minor(34))));
        assert_eq!(minor("1.33.2"), Some(Some(Minor(33))));
        assert_eq!(minor("v1.33"), None);
    }
}
