//! What a release's kubeadm reads and does.

use crate::table::Topic;
use crate::{Minor, Release};

/// Hidden phases and the releases that brought them. They cannot be measured, since `upgrade` asks for its cluster
/// before it reads the names to skip.
const HIDDEN_UPGRADE_PHASES: [(Workflow, &str, Minor); 2] =
    [(Workflow::UpgradeNode, "kubeconfig", Minor(31)), (Workflow::UpgradeApply, "kubeconfig", Minor(32))];

/// A kubeadm command that runs in phases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Workflow {
    Init,
    Join,
    Reset,
    UpgradeApply,
    UpgradeNode,
}

impl Workflow {
    /// Every workflow.
    pub const ALL: [Self; 5] = [Self::Init, Self::Join, Self::Reset, Self::UpgradeApply, Self::UpgradeNode];

    /// The subcommand that runs it, such as `upgrade node`.
    pub const fn command(self) -> &'static str {
        match self {
            Self::Init => "init",
            Self::Join => "join",
            Self::Reset => "reset",
            Self::UpgradeApply => "upgrade apply",
            Self::UpgradeNode => "upgrade node",
        }
    }

    /// The scope of its phases' rows.
    pub const fn scope(self) -> &'static str {
        match self {
            Self::Init => "phase init",
            Self::Join => "phase join",
            Self::Reset => "phase reset",
            Self::UpgradeApply => "phase upgrade apply",
            Self::UpgradeNode => "phase upgrade node",
        }
    }
}

impl Release {
    /// The apiVersions that this kubeadm runs from, oldest first, such as `kubeadm.k8s.io/v1beta4`. One that it
    /// can only migrate is not among them.
    pub fn kubeadm_api_versions(&self) -> Vec<&'static str> {
        self.api_versions_of("ClusterConfiguration")
    }

    /// Whether this kubeadm runs from documents of `api_version`.
    pub fn reads_kubeadm_api(&self, api_version: &str) -> bool {
        self.schema(api_version, "ClusterConfiguration").is_some()
    }

    /// The names that `skipPhases` takes, such as `addon` and `addon/coredns`, in alphabetical order.
    pub fn phases(&self, workflow: Workflow) -> impl Iterator<Item = &'static str> + use<> {
        let mut names: Vec<_> = self.rows(Topic::Names, workflow.scope()).map(|row| row.name).collect();
        let hidden = HIDDEN_UPGRADE_PHASES.iter().filter(|(of, _, since)| *of == workflow && *since <= self.minor());
        names.extend(hidden.map(|(_, name, _)| *name));
        names.sort_unstable();
        names.dedup();
        names.into_iter()
    }

    /// What a patch file's name may start with, such as `kube-apiserver`; nothing before patches existed.
    pub fn patch_targets(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.rows(Topic::Names, "patch-target").map(|row| row.name)
    }
}
