//! The mark of an `init` that began and has not ended, which lets it be run again without a `reset`.

use std::time::Duration;

use kubewright_agent::node::Files;
use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_model::Result;
use kubewright_render::paths;

/// It is kept among the kubelet's files because stock `kubeadm reset` clears those too.
const MARK: &str = "/var/lib/kubelet/kubewright-init-unfinished";

/// Whether the node's files are those of an unfinished `init`.
pub fn is_marked() -> bool {
    disk::exists(MARK) && !has_other_nodes()
}

/// Then somebody finished the work by hand, and the cluster is in use.
fn has_other_nodes() -> bool {
    let nodes = Api::from_file(paths::ADMIN_KUBECONFIG)
        .and_then(|api| api.without_retries(Duration::from_secs(3)).list(Kind::NODE, "", "", ""));
    nodes.is_ok_and(|nodes| nodes.len() > 1)
}

pub(super) fn mark() -> Result<()> {
    Ok(disk::write(MARK, "`kubewright init` has not finished on this node. Run it again.\n", Files::PUBLIC)?)
}

pub(super) fn clear() -> Result<()> {
    Ok(disk::remove(MARK).map(drop)?)
}

#[cfg(test)]
mod samples {
    use super::*;

    #[test]
    fn the_first_releases_mark_has_the_name_that_is_looked_for() {
        let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/../model/tests/stored-v1/markers");
        let text = std::fs::read(paths::join(samples, paths::strip(MARK, paths::KUBELET_DIR).unwrap())).unwrap();
        assert!(text.starts_with(b"`kubewright init` has not finished"));
    }
}
