//! kubeadm's phases of `join`.

use kubewright_model::phase::Phase;

/// What a phase does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Preflight,
    DownloadCertificates,
    Certificates,
    Kubeconfigs,
    StaticPods,
    CheckEtcd,
    StartKubelet,
    /// kubeadm has two phases for it. Which one works depends on whether the kubelet needs this node's API server.
    JoinEtcd {
        before_bootstrap: bool,
    },
    AwaitBootstrap,
    /// Old scripts still name it.
    Retired,
    MarkControlPlane,
    AwaitControlPlane,
}

impl Step {
    pub(super) fn is_for_workers(self) -> bool {
        matches!(self, Self::Preflight | Self::StartKubelet | Self::AwaitBootstrap)
    }
}

/// The phases, in order.
#[rustfmt::skip]
pub const PHASES: &[Phase<Step>] = &[
    Phase::new("preflight", "Check the machine, and pull a control plane's images", Step::Preflight),
    Phase::group("control-plane-prepare", "Write a control plane's files"),
    Phase::new("control-plane-prepare/download-certs", "With a certificate key, the CA keys", Step::DownloadCertificates),
    Phase::new("control-plane-prepare/certs", "This node's certificates", Step::Certificates),
    Phase::new("control-plane-prepare/kubeconfig", "Its kubeconfigs", Step::Kubeconfigs),
    Phase::new("control-plane-prepare/control-plane", "Its static Pods, other than etcd", Step::StaticPods),
    Phase::new("check-etcd", "Check that etcd is healthy and would take this node", Step::CheckEtcd),
    Phase::new("kubelet-start", "Write the kubelet's files, and start it", Step::StartKubelet),
    Phase::new("etcd-join", "Join etcd, where the kubelet uses this node's API server", Step::JoinEtcd { before_bootstrap: true }),
    Phase::new("kubelet-wait-bootstrap", "Wait for the kubelet to get its certificate and register", Step::AwaitBootstrap),
    Phase::group("control-plane-join", "Make the node a control plane"),
    Phase::new("control-plane-join/etcd", "Join etcd, unless etcd-join has", Step::JoinEtcd { before_bootstrap: false }),
    Phase::new("control-plane-join/update-status", "Nothing, as in kubeadm since 1.22", Step::Retired),
    Phase::new("control-plane-join/mark-control-plane", "Label and taint the Node", Step::MarkControlPlane),
    Phase::new("wait-control-plane", "Wait for the control plane, and explain its failures", Step::AwaitControlPlane),
];

#[cfg(test)]
mod tests {
    use kubewright_catalog::{Catalog, Minor, Workflow};

    use super::*;
    use kubewright_model::phase::Selection;

    #[test]
    fn every_phase_of_every_served_release_is_known() {
        for release in Catalog::embedded().releases().filter(|release| release.minor() >= Minor(30)) {
            let names: Vec<String> = release.phases(Workflow::Join).map(str::to_owned).collect();
            assert!(!names.is_empty() && Selection::default().of(PHASES, &names).is_ok(), "{release:?}");
        }
    }
}
