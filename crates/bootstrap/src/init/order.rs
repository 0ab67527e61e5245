//! The order in which `init` really runs its phases, so that it works while Kubernetes starts.

use kubewright_catalog::Component;
use kubewright_model::phase::Chosen;
use kubewright_planner::addons::Addon;
use kubewright_render::Ca;

use super::Step;

/// Phases run by stage, and within one in kubeadm's order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// The kubelet and the two keys that it needs.
    Kubelet,
    /// etcd and its keys. The API server cannot get far without it.
    Etcd,
    ApiServer,
    Node,
    /// The API server is idle for a second after it has begun to serve.
    Objects,
    /// The kubelet's restart also ends its back-off, so what needs the Node comes after it. So does CoreDNS, whose
    /// Service needs the API server's allocator.
    KubeletRestart,
    Last,
}

/// With `head_start`, each process is started as soon as its own keys are made.
pub(super) fn of(chosen: &Chosen<Step>, head_start: bool) -> Vec<(&'static str, Step)> {
    let mut steps: Vec<_> = chosen.iter().collect();
    steps.sort_by_key(|&(path, step)| match step {
        Step::FinalizeKubelet => Stage::KubeletRestart,
        Step::UploadKubeletConfig | Step::MarkControlPlane | Step::Addon(Addon::CoreDns) => Stage::Last,
        Step::UploadClusterConfig | Step::UploadCertificates | Step::BootstrapTokens | Step::Addon(_) => Stage::Objects,
        _ if !head_start || path == "certs/etcd-healthcheck-client" => Stage::Node,
        Step::Authority(Ca::Kubernetes) | Step::StartKubelet => Stage::Kubelet,
        Step::Kubeconfig if path == "kubeconfig/kubelet" => Stage::Kubelet,
        _ if path.starts_with("certs/etcd-") || path == "etcd/local" => Stage::Etcd,
        Step::Authority(_) | Step::Certificate | Step::ServiceAccountKey => Stage::ApiServer,
        Step::StaticPod(Component::ApiServer) => Stage::ApiServer,
        _ => Stage::Node,
    });
    steps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::init::PHASES;
    use kubewright_model::phase::Selection;

    #[test]
    fn nothing_starts_before_what_it_reads() {
        for head_start in [false, true] {
            let steps = of(&Selection::default().of(PHASES, &[]).unwrap(), head_start);
            let at = |path| steps.iter().position(|(own, _)| *own == path).unwrap();
            for chain in [
                &["certs/ca", "kubeconfig/kubelet", "kubelet-start", "wait-control-plane", "mark-control-plane"][..],
                &["certs/etcd-ca", "certs/etcd-server", "certs/etcd-peer", "etcd/local", "wait-control-plane"],
                &["certs/apiserver", "certs/apiserver-etcd-client", "certs/sa", "control-plane/apiserver"],
                &["kubeconfig/controller-manager", "control-plane/controller-manager", "wait-control-plane"],
                &["kubeconfig/scheduler", "control-plane/scheduler", "wait-control-plane", "addon/coredns"],
            ] {
                assert!(chain.is_sorted_by_key(|path| at(*path)), "{chain:?}");
            }
            assert!(at("certs/etcd-ca") < at("certs/apiserver-etcd-client"));
            assert_eq!(["kubelet-start", "etcd/local", "certs/apiserver"].map(at).is_sorted(), head_start);
        }
    }
}
