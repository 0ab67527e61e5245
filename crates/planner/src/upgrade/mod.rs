//! An upgrade's plan: the change of version, with the checks before it and the backup, renewals and addons around it.

pub mod checks;
mod kubelet_files;
mod options;
mod phases;
mod skew;
mod steps;
mod undo;
pub mod versions;

use kubewright_catalog::Version;
use kubewright_check::Policy;
use kubewright_config::Documents;
use kubewright_model::observed::Observed;
use kubewright_model::{Error, Reporter, Result};

pub use options::Options;
pub use phases::{APPLY_PHASES, NODE_PHASES, Part};
pub use skew::Unstable;
pub use steps::complete;
pub use undo::objections_to_undoing;

use crate::plan::{self, Plan, Request, Scope, Upgrade};

/// What an upgrade's lines of output start with.
pub const PHASE: &str = "upgrade";

/// With none given it is the cluster's, but a node that joined ahead of that is not taken back.
pub fn wanted_version(seen: &Observed, options: &Options) -> Version {
    let own = seen.record(&seen.node.name).version.filter(|own| *own > seen.stored.version);
    options.version.clone().or(own).unwrap_or_else(|| seen.stored.version.clone())
}

/// The change of version alone, which [`complete`] adds to.
pub fn plan_of(seen: &Observed, target: &Version, options: &Options) -> Result<Plan> {
    let upload_config = options.has(Part::UploadCluster) || options.has(Part::UploadKubelet);
    let upgrade = Upgrade {
        version: target.clone(),
        control_plane: options.has(Part::ControlPlane),
        etcd: options.upgrades_etcd,
        kubelet_config: options.has(Part::KubeletConfig),
        upload_config,
        waits: options.waits,
    };
    let request = Request {
        documents: &Documents::default(),
        patches: options.patches.as_deref(),
        scope: if upload_config { Scope::Cluster } else { Scope::ThisNode },
        drop_own_settings: false,
        drop_hand_edits: options.drop_hand_edits,
        drop_old_issuers: false,
        policy: Policy { as_kubeadm: options.as_kubeadm, ignored: &options.ignored },
        upgrade: Some(upgrade),
    };
    plan::plan(seen, &request)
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
