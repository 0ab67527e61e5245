//! What only an upgrade has: kubeadm's phases and options, and the checks of versions.

pub mod checks;
mod options;
mod phases;
mod skew;
mod undo;

use kubewright_catalog::Version;
use kubewright_model::observed::Observed;
use kubewright_model::{Error, Reporter, Result};

pub use options::Options;
pub use phases::{APPLY_PHASES, NODE_PHASES};
pub use undo::objections_to_undoing;

use crate::desired::Terms;
use crate::versions;

/// What an upgrade's lines of output start with.
pub const PHASE: &str = "upgrade";

/// With none given it is the cluster's, but a node that joined ahead of that is not taken back.
pub fn wanted_version(seen: &Observed, terms: &Terms) -> Version {
    let own = seen.record(&seen.node.name).version.filter(|own| *own > seen.stored.version);
    terms.version.clone().or(own).unwrap_or_else(|| seen.stored.version.clone())
}

/// Says which nodes need a kubelet package, which is the operator's job.
pub fn list_old_kubelets(seen: &Observed, target: &Version, reporter: &dyn Reporter) {
    let old = versions::kubelets(seen)
        .into_iter()
        .filter(|(_, kubelet)| kubelet < target && !versions::is_same(kubelet, target));
    let nodes = old.map(|(node, _)| node).collect::<Vec<_>>().join(", ");
    if !nodes.is_empty() {
        reporter.step(
            PHASE,
            &format!("These nodes need the kubelet package of {target}, and should be drained first: {nodes}"),
        );
    }
}

/// Fails on a worker, where `command` has no meaning.
pub fn require_control_plane(seen: &Observed, command: &str) -> Result<()> {
    match seen.node.endpoint {
        Some(_) => Ok(()),
        None => Err(Error::new(format!("`{command}` runs on a control plane, and {} is a worker", seen.node.name))),
    }
}
