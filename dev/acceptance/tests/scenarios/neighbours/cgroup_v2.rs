//! cgroup v2 with the systemd driver, as nearly all real machines have them.

use super::*;

#[test]
#[ignore = "needs root"]
fn cgroup_v2_with_the_systemd_driver_takes_init_apply_and_reset() -> Result<()> {
    let node = lab()?.emulated_node(Release::NEWEST)?;
    init_apply_and_reset(&node).with_context(|| node.diagnostics())
}

fn init_apply_and_reset(node: &Machine) -> Result<()> {
    assert_eq!(node.sh("stat --file-system --format %T /sys/fs/cgroup")?, "cgroup2fs\n");
    // The driver is kubeadm's default, and no preflight check is ignored. The rest allows for slow processors.
    let config = Config::new(Release::NEWEST)
        .quick_keys()
        .without("kubelet.cgroupDriver")
        .without("init.nodeRegistration")
        .set("init.timeouts.controlPlaneComponentHealthCheck", "8m")
        .arg("cluster.controllerManager.extraArgs", "leader-elect", "false")
        .arg("cluster.scheduler.extraArgs", "leader-elect", "false");
    let made = Tool::Kubewright.try_init(node, &config, "--skip-phases addon")?;
    ensure!(made.succeeded() && !made.stderr.contains("cgroup"), "{made}");
    let group = node.sh("cat /proc/$(pgrep -x kube-apiserver)/cgroup")?;
    ensure!(group.starts_with("0::/kubepods.slice/") && group.ends_with(".scope\n"), "{group}");

    let changed = config.set("kubelet.maxPods", 42).arg("cluster.scheduler.extraArgs", "profiling", "false");
    with_config(node, "apply --yes", &changed)?.ok()?;
    node.sh("pgrep -a kube-scheduler | grep -e --profiling=false")?;
    node.wait_for_sh("test $(kubectl get node node1 -o jsonpath={.status.capacity.pods}) = 42")?;

    reset(node)?;
    assert_eq!(node.sh("find /sys/fs/cgroup/kubepods.slice -name cgroup.procs -exec cat {} +")?, "");
    Ok(())
}
