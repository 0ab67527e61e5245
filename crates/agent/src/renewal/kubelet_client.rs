//! The kubelet's client certificate. It renews that itself, but once it has run out no kubelet starts, and so no Pod.

use jiff::Timestamp;
use kubewright_config::{ClusterConfiguration, Doc};
use kubewright_model::Result;
use kubewright_model::journal::FileChange;
use kubewright_planner::renewal::{read, renew};
use kubewright_render::KUBELET_CREDENTIAL;

use crate::disk::ThisDisk;

pub(super) fn has_expired() -> bool {
    let certificate = read(&ThisDisk, &ClusterConfiguration::default(), &KUBELET_CREDENTIAL).ok().flatten();
    certificate.is_some_and(|certificate| certificate.not_after() < Timestamp::now())
}

/// The file that gives the kubelet a new one, if it needs one and the CA's key is here.
pub(super) fn renewed_if_expired(cluster: &Doc<ClusterConfiguration>) -> Result<Vec<FileChange>> {
    Ok(if has_expired() { renew(&ThisDisk, cluster, &KUBELET_CREDENTIAL)?.files().to_vec() } else { Vec::new() })
}
