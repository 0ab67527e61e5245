//! A cluster's whole life on containerd 2.

use super::*;

const OLD: Release = Release::V1_33;
const NEW: Release = Release::V1_34;

/// The lab's settings, in containerd 2's own format.
const SETTINGS: &str = r#"version = 3

[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "registry.k8s.io/pause:3.10"

[plugins."io.containerd.cri.v1.runtime"]
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni.bin_dirs = ["/usr/lib/cni"]
"#;

#[test]
#[ignore = "needs root"]
fn containerd_2_runs_a_cluster_from_init_to_reset() -> Result<()> {
    let containerd = lab()?.packages(Suite::Unstable, &["containerd"])?;
    on_nodes(2, OLD, |cluster| {
        let (first, worker) = (cluster.node(1), cluster.node(2));
        for node in cluster.nodes() {
            node.write("/etc/containerd/config.toml", SETTINGS)?;
            node.add(&containerd)?;
            node.sh("systemctl restart containerd")?;
        }

        // containerd 2 tells the kubelet which cgroup driver to use, so the config's `systemd` does no harm.
        let config = Config::new(OLD).quick_keys().without("kubelet.cgroupDriver");
        let config = config.set("init.patches.directory", quick_restarts(first)?);
        let fatal = config.clone().api_server_arg("bind-address", "203.0.113.9");
        let crashed = Tool::Kubewright.try_init(first, &fatal, "--ignore-preflight-errors all")?;
        let report = crashed.stderr.split_once("component-failed").context(crashed.to_string())?.1;
        assert!(report.contains("cannot assign requested address"), "{crashed}");

        let made = Tool::Kubewright.try_init(first, &config, "")?;
        assert!(!made.mentions("[WARNING ContainerRuntime") && !made.mentions("[WARNING CgroupDriver"), "{made}");
        let invitation = Invitation::from_init(&made.ok()?)?;
        Tool::Kubewright.run(worker, &invitation.worker())?.ok()?;
        first.wait_for_ready("nodes node1 node2")?;
        let runtime = first.sh("kubectl get node node2 -o jsonpath={.status.nodeInfo.containerRuntimeVersion}")?;
        assert!(runtime.starts_with("containerd://2."), "{runtime}");
        first.serve_http("web", worker.name())?;

        with_config(first, "apply --yes", &config.api_server_arg("event-ttl", "2h"))?.ok()?;
        first.sh("pgrep -a kube-apiserver | grep -e --event-ttl=2h")?;

        for node in cluster.nodes() {
            node.load(NEW)?;
        }
        Tool::Kubewright.run(first, &format!("upgrade apply {} --yes", NEW.tag()))?.ok()?;
        Tool::Kubewright.run(worker, "upgrade node")?.ok()?;
        assert!(first.sh("kubectl get --raw /version")?.contains(&NEW.tag()));
        first.wait_for_sh("kubewright drift")?;

        reset(worker)?;
        reset(first)
    })
}
