//! The kubelet's client certificate. It renews that itself, but once it has run out no kubelet starts, and so no Pod.

use jiff::Timestamp;
use kubewright_config::{ClusterConfiguration, Doc};
use kubewright_host::disk;
use kubewright_model::Result;
use kubewright_model::journal::FileChange;
use kubewright_planner::renewal::{Outcome, is_external, issue_again, read, renew};
use kubewright_render::{Ca, KUBELET_CREDENTIAL, paths};

use crate::disk::ThisDisk;

pub(super) fn has_expired() -> bool {
    let certificate = read(&ThisDisk, &ClusterConfiguration::default(), &KUBELET_CREDENTIAL).ok().flatten();
    certificate.is_some_and(|certificate| certificate.not_after() < Timestamp::now())
}

/// The file that gives the kubelet a new one, if it needs one and the CA's key is here.
pub(super) fn renewed_if_expired(cluster: &Doc<ClusterConfiguration>) -> Result<Vec<FileChange>> {
    if !has_expired() || is_external(&ThisDisk, cluster, Ca::Kubernetes) {
        return Ok(Vec::new());
    }
    let rotates = disk::read_text(paths::KUBELET_KUBECONFIG)?.contains(paths::KUBELET_CLIENT_CURRENT);
    if let Some(old) = read(&ThisDisk, cluster, &KUBELET_CREDENTIAL)?.filter(|_| rotates) {
        let (new, key) = issue_again(
            &ThisDisk,
            cluster,
            &KUBELET_CREDENTIAL,
            &old.to_spec(cluster.certificate_validity_period.to_std()),
        )?;
        return Ok(vec![FileChange::replacing(
            &ThisDisk,
            paths::KUBELET_CLIENT_CURRENT,
            0o600,
            new.to_pem() + &key.to_pem(),
        )?]);
    }
    Ok(if let Outcome::Renewed { files, .. } = renew(&ThisDisk, cluster, &KUBELET_CREDENTIAL)? {
        files
    } else {
        Vec::new()
    })
}
