//! What a command asks for. An upgrade is the same request as an `apply`, with a version.

use crate::rehearsal::Rehearsal;
use kubewright_catalog::{Component, Version};
use kubewright_check::Policy;
use kubewright_config::{Documents, Duration};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default)]
pub struct Desired {
    /// A document that is absent changes nothing.
    pub documents: Documents,
    pub terms: Terms,
}

/// All that is asked beside the documents. It holds nothing of one node's own, so it can travel to the others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// With none, the node keeps its release.
    pub version: Option<Version>,
    pub parts: Vec<Part>,
    pub scope: Scope,
    /// A folder that takes the place of the node's recorded patches, and of the one that its document names.
    pub patches: Option<String>,
    /// Where a node with no patches on record may have some.
    pub patches_hint: Option<String>,
    /// The node gives up the settings in which it departs from the cluster.
    pub drop_own_settings: bool,
    /// The node's files become what the config and the patches say, whatever was done to them by hand.
    pub drop_hand_edits: bool,
    /// The API server stops accepting the issuers and audiences that it was kept accepting.
    pub drop_old_issuers: bool,
    /// The node's document comes from an Inventory. That takes no patch away by naming no folder, and sets taints
    /// with an administrator's rights.
    pub by_inventory: bool,
    /// The endpoint is moved before this change, so until then the stored one counts.
    pub moves_endpoint: bool,
    /// Checks and rules whose errors stop nothing.
    pub ignored: Vec<String>,
    /// The program was run through a link named `kubeadm`.
    pub as_kubeadm: bool,
    /// The rules of skew that can be overridden are.
    pub force: bool,
    pub rehearsal: Rehearsal,
    pub unstable: Unstable,
    pub waits: Waits,
    pub pull_policy: String,
    pub pull_serial: Option<bool>,
}

/// A piece of work that a change may leave out. Most are phases of kubeadm's `upgrade`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Preflight,
    /// Those of the whole cluster, which run once, before the first node.
    ClusterChecks,
    /// The rights that a newer release's API server needs.
    Rights,
    BootstrapToken,
    Backup,
    /// Each certificate gets a new key and a new life.
    Renewal,
    /// A certificate whose names change is issued again.
    CertificateNames,
    ControlPlane,
    /// With [`Part::ControlPlane`], stacked etcd too.
    Etcd,
    UploadCluster,
    UploadKubelet,
    Kubeconfig,
    KubeletConfig,
    CoreDns,
    KubeProxy,
    PostUpgrade,
}

/// How far a change reaches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    /// This node, the stored config and the addons. On a worker it is [`Scope::ThisNode`].
    #[default]
    Cluster,
    /// This node alone. What differs from the stored config becomes its own settings.
    ThisNode,
}

/// Which unstable versions the user has allowed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Unstable {
    pub experimental: bool,
    pub release_candidates: bool,
}

/// The `timeouts` that an UpgradeConfiguration sets. With none, the node's startup probes stay and set the limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Waits {
    /// What the new startup probes allow.
    pub startup: Option<Duration>,
    /// How long each new Pod may take to be healthy before the change is undone.
    pub pod: Option<Duration>,
}

impl Terms {
    /// Those of a plain `apply`.
    pub fn of_apply() -> Self {
        use Part::*;
        let parts =
            vec![CertificateNames, ControlPlane, Etcd, KubeletConfig, UploadCluster, UploadKubelet, CoreDns, KubeProxy];
        Self { parts, ..Self::default() }
    }

    pub fn has(&self, part: Part) -> bool {
        self.parts.contains(&part)
    }

    /// Whether the component's files take part.
    pub fn changes(&self, component: Component) -> bool {
        match component {
            Component::Kubelet => self.has(Part::KubeletConfig),
            Component::Etcd => self.has(Part::ControlPlane) && self.has(Part::Etcd),
            _ => self.has(Part::ControlPlane),
        }
    }

    /// Which findings stop the command.
    pub fn policy(&self) -> Policy<'_> {
        Policy { as_kubeadm: self.as_kubeadm, ignored: &self.ignored }
    }

    /// The same, for a node that comes after the one which stores the config.
    #[must_use]
    pub fn for_later_node(&self) -> Self {
        let once = [Part::ClusterChecks, Part::BootstrapToken, Part::UploadCluster, Part::UploadKubelet];
        let parts = self.parts.iter().copied().filter(|part| !once.contains(part)).collect();
        Self { parts, scope: Scope::ThisNode, ..self.clone() }
    }
}
