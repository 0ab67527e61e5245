//! minikube has folders and a port of its own, watches `init`'s output, and restarts a node phase by phase.

use super::*;

const FILE: &str = "/var/tmp/minikube/kubeadm.yaml";
const CERTS: &str = "/var/lib/minikube/certs";
const IGNORED: &str = "DirAvailable--etc-kubernetes-manifests,DirAvailable--var-lib-minikube,\
    DirAvailable--var-lib-minikube-etcd,FileAvailable--etc-kubernetes-manifests-kube-scheduler.yaml,\
    FileAvailable--etc-kubernetes-manifests-kube-apiserver.yaml,\
    FileAvailable--etc-kubernetes-manifests-kube-controller-manager.yaml,\
    FileAvailable--etc-kubernetes-manifests-etcd.yaml,Port-10250,Swap,NumCPU,Mem,SystemVerification,\
    FileContent--proc-sys-net-bridge-bridge-nf-call-iptables";
const PLUGINS: &str = "NamespaceLifecycle,LimitRanger,ServiceAccount,DefaultStorageClass,DefaultTolerationSeconds,\
    NodeRestriction,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ResourceQuota";

fn config() -> Config {
    Config::new(Release::NEWEST)
        .set("init.localAPIEndpoint.bindPort", 8443)
        .set("init.nodeRegistration", json!({"criSocket": CRI_SOCKET, "name": "minikube", "taints": []}))
        .set("cluster.clusterName", "mk")
        .set("cluster.controlPlaneEndpoint", "control-plane.minikube.internal:8443")
        .set("cluster.certificatesDir", CERTS)
        .set("cluster.etcd.local.dataDir", "/var/lib/minikube/etcd")
        .api_server_arg("enable-admission-plugins", PLUGINS)
        .arg("cluster.controllerManager.extraArgs", "allocate-node-cidrs", "true")
        .arg("cluster.controllerManager.extraArgs", "leader-elect", "false")
        .arg("cluster.scheduler.extraArgs", "leader-elect", "false")
        .set("kubelet.authentication.x509.clientCAFile", format!("{CERTS}/ca.crt"))
        .set("kubelet.containerRuntimeEndpoint", CRI_SOCKET)
}

#[test]
#[ignore = "needs root"]
fn minikube_starts_adds_a_node_restarts_and_deletes() -> Result<()> {
    on_nodes(2, Release::NEWEST, |cluster| {
        let (first, worker) = (cluster.node(1), cluster.node(2));
        for node in cluster.nodes() {
            node.sh("echo 192.0.2.11 control-plane.minikube.internal >> /etc/hosts")?;
        }
        first.write(FILE, config().to_yaml()?)?;
        // minikube brings these two itself.
        first.sh(&format!("for name in ca apiserver; do kubeadm init phase certs $name --config {FILE}; done"))?;
        first.copy_to(worker, &[&format!("{CERTS}/ca.crt")])?;
        let printed = kubeadm(first, &format!("init --config {FILE} --ignore-preflight-errors={IGNORED}"))?;
        let steps = ["[certs]", "[control-plane]", "[bootstrap-token]"].map(|step| printed.find(step));
        assert!(steps[0].is_some() && steps.is_sorted(), "{printed}");

        let line = kubeadm(first, "token create --print-join-command --ttl=0")?;
        let line = line.trim().replacen("kubeadm", program(), 1);
        worker
            .sh(&format!("{line} --ignore-preflight-errors=all --cri-socket {CRI_SOCKET} --node-name=minikube-m02"))?;
        expect_nodes(first, &["minikube", "minikube-m02"])?;

        let serial = || first.sh(&format!("openssl x509 -in {CERTS}/apiserver.crt -noout -serial"));
        let before = serial()?;
        kubeadm(first, &format!("certs renew all --config {FILE}"))?;
        assert_ne!(serial()?, before);
        for phase in ["certs all", "kubeconfig all", "kubelet-start", "control-plane all", "etcd local"] {
            kubeadm(first, &format!("init phase {phase} --config {FILE}"))?;
        }
        first.wait_for_sh("kubectl get --raw /readyz")?;
        first.sh("kubectl -n kube-system delete deployment coredns")?;
        kubeadm(first, &format!("init phase addon all --config {FILE}"))?;
        first.get("-n kube-system deployment coredns")?;

        for node in [worker, first] {
            kubeadm(node, "reset --cri-socket /run/containerd/containerd.sock --force")?;
            assert!(!node.exists("/etc/kubernetes/kubelet.conf")?);
        }
        assert!(!first.exists("/var/lib/minikube/etcd/member")?);
        Ok(())
    })
}
