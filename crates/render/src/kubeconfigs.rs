//! The kubeconfigs of a control plane.

use kubewright_pki::CertSpec;

use crate::{CREDENTIALS, Credential, Location, Quirk, Renderer, paths};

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
        let spec = |credential: &'static Credential| {
            let Location::Kubeconfig(path) = credential.location else { return None };
            let is_local = match path {
                paths::ADMIN_KUBECONFIG | paths::SUPER_ADMIN_KUBECONFIG => false,
                paths::KUBELET_KUBECONFIG => self.has_local_kubelet(),
                _ => true,
            };
            Some(KubeconfigSpec {
                name: credential.name.trim_end_matches(".conf"),
                path,
                server: format!("https://{}", if is_local { self.local_endpoint() } else { self.cluster_endpoint() }),
                client: self.spec_of(credential),
                first_node_only: matches!(path, paths::SUPER_ADMIN_KUBECONFIG | paths::KUBELET_KUBECONFIG),
            })
        };
        CREDENTIALS.iter().filter_map(spec).collect()
    }
}
