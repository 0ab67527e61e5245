//! Why a measurement failed.

use std::io;
use std::path::PathBuf;

use kubewright_catalog::{Component, Version};

/// Why a release could not be measured or inferred.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A binary is missing or unreadable.
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: io::Error },
    /// The sandbox could not be set up.
    #[error("cannot run {component} without a network: {reason}; this needs `unshare`, and root or user namespaces")]
    Sandbox { component: Component, reason: String },
    /// A binary neither answered nor exited.
    #[error("{component} did not exit within {seconds} s")]
    Hung { component: Component, seconds: u64 },
    /// A binary's answer was not of the form that every known release gives.
    #[error("{component} did not tell {wanted}; it said: {said}")]
    Unexpected { component: Component, wanted: &'static str, said: String },
    /// The file is a script, or was packed, or its Go is too new.
    #[error("{component} is not a 64-bit Go program whose types can be read")]
    NotGo { component: Component },
    /// The folder mixes releases.
    #[error("{component} is {found} but kubeadm is {kubeadm}; put one release's binaries in the folder")]
    MixedReleases { component: Component, found: Version, kubeadm: Version },
    /// A line of the published changes is malformed.
    #[error("cannot apply the published change `{0}`")]
    Published(String),
}
