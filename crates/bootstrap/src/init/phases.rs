//! kubeadm's phases of `init`.

use kubewright_catalog::Component;
use kubewright_model::phase::Phase;
use kubewright_planner::addons::Addon;
use kubewright_render::Ca;

/// What a phase does.
#[derive(Debug, Clone, Copy)]
pub enum Step {
    Preflight,
    Authority(Ca),
    /// The certificate that the phase is named after.
    Certificate,
    ServiceAccountKey,
    /// The kubeconfig that the phase is named after.
    Kubeconfig,
    StaticPod(Component),
    StartKubelet,
    AwaitControlPlane,
    UploadClusterConfig,
    UploadKubeletConfig,
    UploadCertificates,
    MarkControlPlane,
    BootstrapTokens,
    FinalizeKubelet,
    Addon(Addon),
    ShowJoinCommand,
}

/// The phases, in kubeadm's order.
#[rustfmt::skip]
pub const PHASES: &[Phase<Step>] = &[
    Phase::new("preflight", "Check the machine, and pull the images", Step::Preflight),
    Phase::group("certs", "Make the keys and certificates that are missing"),
    Phase::new("certs/ca", "The cluster's CA", Step::Authority(Ca::Kubernetes)),
    Phase::new("certs/apiserver", "The API server's serving certificate", Step::Certificate),
    Phase::new("certs/apiserver-kubelet-client", "The API server's certificate for kubelets", Step::Certificate),
    Phase::new("certs/front-proxy-ca", "The front proxy's CA", Step::Authority(Ca::FrontProxy)),
    Phase::new("certs/front-proxy-client", "The front proxy's client certificate", Step::Certificate),
    Phase::new("certs/etcd-ca", "etcd's CA", Step::Authority(Ca::Etcd)),
    Phase::new("certs/etcd-server", "etcd's serving certificate", Step::Certificate),
    Phase::new("certs/etcd-peer", "etcd's certificate for other members", Step::Certificate),
    Phase::new("certs/etcd-healthcheck-client", "The certificate for etcd's health checks", Step::Certificate),
    Phase::new("certs/apiserver-etcd-client", "The API server's certificate for etcd", Step::Certificate),
    Phase::new("certs/sa", "The key pair for service account tokens", Step::ServiceAccountKey),
    Phase::group("kubeconfig", "Make the kubeconfigs that are missing"),
    Phase::new("kubeconfig/admin", "The administrator's", Step::Kubeconfig),
    Phase::new("kubeconfig/super-admin", "The one that bypasses RBAC", Step::Kubeconfig),
    Phase::new("kubeconfig/kubelet", "The kubelet's first", Step::Kubeconfig),
    Phase::new("kubeconfig/controller-manager", "The controller manager's", Step::Kubeconfig),
    Phase::new("kubeconfig/scheduler", "The scheduler's", Step::Kubeconfig),
    Phase::group("etcd", "Write etcd's static Pod"),
    Phase::new("etcd/local", "A single member on this node", Step::StaticPod(Component::Etcd)),
    Phase::group("control-plane", "Write the control plane's static Pods"),
    Phase::new("control-plane/apiserver", "The API server", Step::StaticPod(Component::ApiServer)),
    Phase::new("control-plane/controller-manager", "The controller manager", Step::StaticPod(Component::ControllerManager)),
    Phase::new("control-plane/scheduler", "The scheduler", Step::StaticPod(Component::Scheduler)),
    Phase::new("kubelet-start", "Write the kubelet's files, and start it", Step::StartKubelet),
    Phase::new("wait-control-plane", "Wait for the control plane, and explain its failures", Step::AwaitControlPlane),
    Phase::group("upload-config", "Store the configuration in the cluster"),
    Phase::new("upload-config/kubeadm", "The ClusterConfiguration", Step::UploadClusterConfig),
    Phase::new("upload-config/kubelet", "The KubeletConfiguration", Step::UploadKubeletConfig),
    Phase::new("upload-certs", "With --upload-certs, store the CA keys, encrypted", Step::UploadCertificates),
    Phase::new("mark-control-plane", "Label and taint the Node", Step::MarkControlPlane),
    Phase::new("bootstrap-token", "Make the tokens, roles and cluster-info with which nodes join", Step::BootstrapTokens),
    Phase::group("kubelet-finalize", "Settle the kubelet's files once it runs"),
    Phase::new("kubelet-finalize/enable-client-cert-rotation", "Use the certificate that it rotates", Step::FinalizeKubelet)
        .also("kubelet-finalize/experimental-cert-rotation"),
    Phase::group("addon", "Install the addons"),
    Phase::new("addon/coredns", "CoreDNS", Step::Addon(Addon::CoreDns)),
    Phase::new("addon/kube-proxy", "kube-proxy", Step::Addon(Addon::KubeProxy)),
    Phase::new("show-join-command", "Print how other nodes join", Step::ShowJoinCommand),
];

#[cfg(test)]
mod tests {
    use kubewright_catalog::{Catalog, Minor, Workflow};

    use super::*;
    use kubewright_model::phase::Selection;

    #[test]
    fn every_phase_of_every_served_release_is_known() {
        for release in Catalog::embedded().releases().filter(|release| release.minor() >= Minor(30)) {
            let names: Vec<String> = release.phases(Workflow::Init).map(str::to_owned).collect();
            assert_eq!(Selection::default().of(PHASES, &names).unwrap().iter().count(), 0, "{release:?}");
        }
    }
}
