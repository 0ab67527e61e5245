//! The real programs and systems that users have beside kubewright, and that the lab's nodes do not.

mod balancer;
mod cgroup_v2;
mod containerd_2;
mod helm;
mod minikube;

use kubewright_acceptance::*;

/// Waits until a Pod behind the cluster's DNS Service resolves the API server's name.
fn expect_dns(node: &Machine) -> Result<()> {
    let slices = "kubectl -n kube-system get endpointslices --selector kubernetes.io/service-name=kube-dns";
    let pod = format!("pod=$({slices} -o 'jsonpath={{.items[0].endpoints[0].addresses[0]}}')");
    node.wait_for_sh(&format!("{pod}; busybox nslookup -type=a kubernetes.default.svc.cluster.local $pod")).map(drop)
}

/// Runs `reset`, after which nothing of the cluster may run on the node.
fn reset(node: &Machine) -> Result<()> {
    Tool::Kubewright.run(node, "reset --force")?.ok()?;
    assert_eq!(node.sh("ctr -n k8s.io containers list -q")?, "");
    assert_eq!(node.files("/var/lib/kubelet")?, [""; 0]);
    assert_eq!(node.files("/var/lib/etcd")?, [""; 0]);
    Ok(())
}
