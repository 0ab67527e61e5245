//! The real minikube, given kubewright by the manual's recipe.

use super::*;

/// minikube names no etcd image, and this is the newest release whose own etcd is of the lab's line.
const RELEASE: Release = Release::V1_33;
const MANUAL: &str = include_str!("../../../../../docs/install.md");
const ETCD_IMAGES: &str = "registry.k8s.io/etcd:3.5.16-0 registry.k8s.io/etcd:3.5.21-0";
/// minikube looks for no update, and whatever else it would ask of the internet goes to a closed port.
const OFFLINE: &str = "unset KUBECONFIG; export MINIKUBE_WANTUPDATENOTIFICATION=false \
    HTTP_PROXY=http://127.0.0.1:1 HTTPS_PROXY=http://127.0.0.1:1 NO_PROXY=192.0.2.11,control-plane.minikube.internal";
const FOR_THE_LAB: &str = "export MINIKUBE_DRIVER=none MINIKUBE_CONTAINER_RUNTIME=containerd \
    MINIKUBE_INSTALL_ADDONS=false; minikube() { command minikube \"$@\" $([ $1 != start ] || echo \
    --extra-config={kube-proxy.mode=nftables,kubeadm.ignore-preflight-errors=SystemVerification}); }";

fn prepare(node: &Node) -> Result<()> {
    node.write("/usr/local/bin/crictl", include_str!("crictl.sh"))?;
    let cache = format!("/root/.minikube/cache/linux/amd64/{}", RELEASE.tag());
    node.sh(&format!(
        "chmod +x /usr/local/bin/crictl
        mkdir -p /opt/cni/bin {cache}
        cp /usr/bin/kube{{adm,let,ctl}} {cache}/    # as an earlier start would have downloaded them
        systemctl disable --now kubelet
        rm -r /usr/bin/kube{{adm,let}} /etc/systemd/system/kubelet.service* /etc/cni/net.d/*
        ctr -n k8s.io images tag {ETCD_IMAGES}
        # Spelled so, minikube does not find this setting to switch it off.
        sed -i 's/restrict_oom_score_adj = /restrict_oom_score_adj=/' /etc/containerd/config.toml"
    ))
    .map(drop)
}

#[test]
#[ignore = "needs root"]
fn minikube_runs_kubewright_by_the_recipe() -> Result<()> {
    let minikube = lab()?.minikube()?;
    let recipe = MANUAL.split("### minikube").nth(1).and_then(|section| section.split("```").nth(1));
    let recipe = recipe.and_then(|block| block.strip_prefix("sh\nrelease=")?.split_once('\n'));
    let recipe = format!("release={}\n{}", RELEASE.tag(), recipe.context("the manual has no recipe")?.1);
    on_nodes(1, RELEASE, |cluster| {
        let node = cluster.node(1);
        let run = |script: &str| node.sh(&format!("{OFFLINE}; {FOR_THE_LAB}\n{script}"));
        node.put(minikube, "/usr/local/bin/minikube")?;
        prepare(node)?;

        let said = run(&format!("exec 2>&1\n{recipe}"))?;
        assert!(!said.contains("will try again"), "{said}");
        node.sh("/var/lib/minikube/binaries/*/kubeadm version | grep '(kubewright v'")?;
        node.get("-n kube-system configmap kubewright-state")?;
        node.wait_until_ready()?;
        node.make_coredns_ready()?;
        expect_dns(node)?;

        // With another config, minikube runs the phases of `init` one by one. If one fails, it wipes the cluster.
        node.sh("kubectl create configmap kept")?;
        run("minikube stop; minikube start --extra-config=apiserver.event-ttl=2h")?;
        node.wait_for_sh("pgrep -a kube-apiserver | grep -e --event-ttl=2h")?;
        node.wait_for_sh("kubectl get configmap kept")?;

        run("minikube delete")?;
        assert_eq!(node.sh("ctr -n k8s.io containers list -q")?, "");
        assert!(!node.exists("/etc/kubernetes/admin.conf")?);
        Ok(())
    })
}
