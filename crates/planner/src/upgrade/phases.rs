//! kubeadm's phases of `upgrade apply` and `upgrade node`.

use kubewright_model::phase::Phase;

use crate::desired::Part;

const PREFLIGHT: Phase<Part> = Phase::new("preflight", "Check the cluster and pull the images", Part::Preflight);
const CONTROL_PLANE: Phase<Part> =
    Phase::new("control-plane", "Back up etcd, renew certificates and replace the static Pods", Part::ControlPlane);
const KUBECONFIG: Phase<Part> =
    Phase::new("kubeconfig", "Point a control plane's kubelet at its own API server", Part::Kubeconfig);
const KUBELET_CONFIG: Phase<Part> =
    Phase::new("kubelet-config", "Update this node's kubelet config", Part::KubeletConfig);
const ADDON: Phase<Part> = Phase::group("addon", "Upgrade kubeadm's own addons, once every control plane is upgraded");
const COREDNS: Phase<Part> = Phase::new("addon/coredns", "Upgrade CoreDNS", Part::CoreDns);
const KUBE_PROXY: Phase<Part> = Phase::new("addon/kube-proxy", "Upgrade kube-proxy", Part::KubeProxy);
const POST_UPGRADE: Phase<Part> =
    Phase::new("post-upgrade", "Drop the kubelet's retired flag, and list the old kubelets", Part::PostUpgrade);

/// The phases of `upgrade apply`. Those that are chosen make one change, which succeeds or is undone as a whole.
pub const APPLY_PHASES: &[Phase<Part>] = &[
    PREFLIGHT,
    CONTROL_PLANE,
    Phase::group("upload-config", "Store the new configs in the cluster"),
    Phase::new("upload-config/kubeadm", "Store the ClusterConfiguration", Part::UploadCluster),
    Phase::new("upload-config/kubelet", "Store the KubeletConfiguration", Part::UploadKubelet),
    KUBECONFIG,
    KUBELET_CONFIG,
    Phase::new("bootstrap-token", "Create the missing rights of bootstrap tokens", Part::BootstrapToken),
    ADDON,
    COREDNS,
    KUBE_PROXY,
    POST_UPGRADE,
];

/// The phases of `upgrade node`.
pub const NODE_PHASES: &[Phase<Part>] =
    &[PREFLIGHT, CONTROL_PLANE, KUBECONFIG, KUBELET_CONFIG, ADDON, COREDNS, KUBE_PROXY, POST_UPGRADE];

#[cfg(test)]
mod tests {
    use kubewright_catalog::{Catalog, Minor, Workflow};

    use super::*;
    use kubewright_model::phase::Selection;

    #[test]
    fn every_phase_of_kubeadms_is_known() {
        for (workflow, phases) in [(Workflow::UpgradeApply, APPLY_PHASES), (Workflow::UpgradeNode, NODE_PHASES)] {
            for name in (30..=37).flat_map(|minor| Catalog::embedded().release(Minor(minor)).phases(workflow)) {
                assert!(Selection::default().of(phases, &[name.to_owned()]).is_ok(), "{name}");
            }
            assert!(Catalog::embedded().release(Minor(32)).phases(workflow).any(|name| name == "kubeconfig"));
        }
    }
}
