//! The kubeconfigs of a control plane.

use kubewright_pki::CertSpec;

use crate::certificates::ADMINS_GROUP;
use crate::{Quirk, Renderer, paths};

/// A kubeconfig with a client certificate that [`crate::Ca::Kubernetes`] signs.
#[derive(Debug, Clone, PartialEq)]
pub struct KubeconfigSpec {
    /// Its name in `init phase kubeconfig`, such as `super-admin`.
    pub name: &'static str,
    pub path: &'static str,
    /// The API server's URL.
    pub server: String,
    /// The user's entry is named after its common name.
    pub client: CertSpec,
    /// A joining control plane does not make it.
    pub first_node_only: bool,
}

impl Renderer<'_> {
    /// Whether this node's kubelet talks to the API server beside it, and not to the cluster's endpoint.
    pub fn has_local_kubelet(&self) -> bool {
        self.node.is_control_plane && (self.has(Quirk::AlwaysLocalKubelet) || self.gate("ControlPlaneKubeletLocalMode"))
    }

    /// This node's kubeconfigs, in the order in which kubeadm makes them. Their cluster is `clusterName`.
    pub fn kubeconfigs(&self) -> Vec<KubeconfigSpec> {
        let (shared, local) = (self.cluster_endpoint(), self.local_endpoint());
        let for_kubelet = if self.has_local_kubelet() { &local } else { &shared };
        let node = format!("system:node:{}", self.node.registration.name);
        let validity = self.cluster.certificate_validity_period.to_std();
        let row = |name, path, endpoint: &str, user: &str, groups: &[&str]| KubeconfigSpec {
            name,
            path,
            server: format!("https://{endpoint}"),
            client: CertSpec::client(user, groups, validity),
            first_node_only: matches!(name, "super-admin" | "kubelet"),
        };
        let manager = paths::CONTROLLER_MANAGER_KUBECONFIG;
        vec![
            row("admin", paths::ADMIN_KUBECONFIG, &shared, "kubernetes-admin", &[ADMINS_GROUP]),
            row("super-admin", paths::SUPER_ADMIN_KUBECONFIG, &shared, "kubernetes-super-admin", &["system:masters"]),
            row("kubelet", paths::KUBELET_KUBECONFIG, for_kubelet, &node, &["system:nodes"]),
            row("controller-manager", manager, &local, "system:kube-controller-manager", &[]),
            row("scheduler", paths::SCHEDULER_KUBECONFIG, &local, "system:kube-scheduler", &[]),
        ]
    }
}
