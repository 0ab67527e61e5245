//! The ways back from an upgrade, and back to stock kubeadm.

use kubewright_acceptance::*;

const OLD: Release = Release::V1_33;
const NEW: Release = Release::V1_34;
const UPGRADE: &str = "/root/upgrade.yaml";

#[test]
#[ignore = "needs root"]
fn a_failed_upgrade_is_undone_and_a_finished_one_is_restored_from_its_backup() -> Result<()> {
    on_nodes(1, OLD, |cluster| {
        let node = cluster.node(1);
        Tool::Stock.init(node, &Config::new(OLD), "")?;
        node.load(NEW)?;
        node.wait_until_ready()?;
        node.sh("kubectl create configmap before && kubectl -n kube-system scale deployment coredns --replicas 0")?;
        node.sh(
            "kubectl -n kube-system get configmap coredns -o yaml | sed 's/ttl 30/ttl 31/' | kubectl replace -f -",
        )?;
        let files =
            || node.sh("cat /etc/kubernetes/{manifests/*,pki/*.crt,*.conf} /var/lib/kubelet/config.yaml | sha256sum");
        let images = || node.sh("kubectl -n kube-system get deployment/coredns daemonset/kube-proxy -o wide");
        let old_files = files()?;

        node.write("/root/misnamed/etcd.yml", "spec: {priority: 1}\n")?;
        let misnamed = Tool::Kubewright.run(node, "upgrade apply v1.34.3 --yes --patches /root/misnamed")?;
        assert!(misnamed.code == 1 && misnamed.mentions("skips /root/misnamed/etcd.yml"), "{misnamed}");

        let bad = "[{op: add, path: /spec/containers/0/command/-, value: --kubeconfig=/etc/kubernetes/missing}]";
        node.write("/root/bad/kube-scheduler+json.yaml", bad)?;
        let args = "upgrade apply v1.34.3 --yes --patches /root/bad --ignore-preflight-errors all --skip-rehearsal";
        let failed = Tool::Kubewright.run(node, args)?;
        assert!(failed.code == 1 && failed.mentions("/etc/kubernetes/missing"), "{failed}");
        assert_eq!(files()?, old_files, "{failed}");
        assert!(node.sh("kubectl get --raw /version")?.contains("v1.33.4"));

        let upgrade_with = |timeouts: &str| {
            node.wait_for_sh("kubewright upgrade plan v1.34.3")?;
            let head = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: UpgradeConfiguration";
            node.write(UPGRADE, format!("{head}\ntimeouts: {{{timeouts}}}\n"))?;
            Tool::Kubewright.run(node, &format!("upgrade apply v1.34.3 --yes --config {UPGRADE}"))
        };
        let late = upgrade_with("upgradeManifests: 1s, discovery: 1s")?;
        assert!(late.code == 1 && late.mentions("after 1s") && late.mentions("does not use this timeout"), "{late}");
        assert_eq!(files()?, old_files, "{late}");

        upgrade_with("controlPlaneComponentHealthCheck: 6m")?.ok()?;
        node.sh("grep 'failureThreshold: 36' /etc/kubernetes/manifests/kube-apiserver.yaml")?;
        let stock = node.sh(&format!("{} upgrade diff v1.34.3 --config {UPGRADE}", NEW.program("kubeadm")))?;
        assert!(!stock.contains("failureThreshold"), "{stock}");
        assert!(images()?.contains("coredns:v1.12.1") && images()?.contains("kube-proxy:v1.34.3"));
        node.sh("kubectl -n kube-system get configmap coredns -o yaml | grep 'ttl 31'")?;
        node.sh("kubectl delete configmap before && kubectl create configmap after")?;

        node.sh("kubewright backup restore --yes $(ls /var/lib/kubewright/backups/*.tar.zst | tail -n 1)")?;
        node.wait_for_control_plane()?;
        node.wait_for_sh("kubectl get configmap before && ! kubectl get configmap after")?;
        assert!(node.sh("kubectl get --raw /version")?.contains("v1.33.4") && images()?.contains("kube-proxy:v1.33.4"));
        Ok(())
    })
}

#[test]
#[ignore = "needs root"]
fn stock_kubeadm_upgrades_a_kubewright_cluster_and_its_mounts_survive() -> Result<()> {
    on_nodes(1, OLD, |cluster| {
        let node = cluster.node(1);
        node.write("/etc/kubernetes/audit.yaml", AUDIT_POLICY)?;
        let config = Config::new(OLD)
            .api_server_arg("audit-policy-file", "/etc/kubernetes/audit.yaml")
            .api_server_arg("audit-log-path", "/var/log/audit/api.log");
        Tool::Kubewright.init(node, &config, "")?;
        node.load(NEW)?;
        node.install("kubeadm", NEW)?;
        node.wait_until_ready()?;

        let ignored = "--ignore-preflight-errors SystemVerification,CreateJob";
        Tool::Stock.run(node, &format!("upgrade apply v1.34.3 --yes --etcd-upgrade=false {ignored}"))?.ok()?;
        assert!(node.wait_for_sh("kubectl get --raw /version")?.contains("v1.34.3"));
        node.sh("kubectl create configmap audited")?;
        node.wait_for_sh("grep -q audited /var/log/audit/api.log").map(drop)
    })
}

#[test]
#[ignore = "needs root"]
fn an_upgrade_minds_the_kubelet_to_come_and_the_release_that_etcd_really_runs() -> Result<()> {
    on_nodes(1, OLD, |cluster| {
        let node = cluster.node(1);
        let run = |args: &str| Tool::Kubewright.run(node, args);
        let config = Config::new(OLD)
            .quick_keys()
            .set("cluster.controlPlaneEndpoint", "node1:6443")
            .set("cluster.featureGates.WaitForAllControlPlaneComponents", true)
            .set("init.patches.directory", quick_restarts(node)?);
        node.write(CONFIG, config.clone().set("kubelet.cgroupDriver", "systemd").to_yaml()?)?;
        let clash = Tool::Kubewright.try_phase(node, "preflight")?;
        assert!(clash.mentions("the runtime uses cgroupfs and the kubelet systemd"), "{clash}");

        // As a cluster that was made before 1.33 is, with kubeadm's own tag for etcd.
        Tool::Stock.init(node, &config, "--skip-phases addon")?;
        node.load(NEW)?;
        node.sh(
            "sed -i 's|server: .*|server: https://node1:6443|' /etc/kubernetes/kubelet.conf; systemctl restart kubelet",
        )?;
        node.write(CONFIG, config.clone().without("cluster.etcd.local.imageTag").to_yaml()?)?;
        Tool::Stock.phases(node, &["upload-config kubeadm"])?;
        node.write("/var/lib/kubelet/instance-config.yaml", "maxPods: 77\n")?;
        node.wait_until_ready()?;

        let pinned = with_config(node, "apply --yes", &config.set("cluster.etcd.local.imageTag", "3.6.5-0"))?;
        assert!(pinned.code == 1 && pinned.mentions("node1 runs v3.5.16"), "{pinned}");
        let as_stock = Tool::DropIn.run(node, "upgrade apply v1.34.3 --dry-run")?;
        assert!(
            as_stock.succeeded() && as_stock.mentions("etcd:3.6.5-0") && as_stock.mentions("can fail"),
            "{as_stock}"
        );
        let skipped = run("upgrade apply v1.34.3 --dry-run --skip-phases kubeconfig")?.ok()?;
        assert!(!skipped.contains("kubelet.conf"), "{skipped}");

        node.sh("ctr -n k8s.io images tag registry.k8s.io/etcd:3.5.{16,26}-0")?;
        run("upgrade apply v1.34.3 --yes --patches /root/patches")?.ok()?;
        node.sh("grep 'server: https://192.0.2.11:6443' /etc/kubernetes/kubelet.conf")?;
        node.wait_for_sh("kubectl get node node1 -o jsonpath='{.status.capacity.pods}' | grep -x 77")?;
        node.wait_for_sh("kubewright drift")?;
        // The tag is new, but the program behind it is not.
        let again = run("upgrade node")?;
        assert!(again.succeeded() && again.mentions("node1 runs v3.5.16"), "{again}");
        node.sh("grep etcd:3.5.26-0 /etc/kubernetes/manifests/etcd.yaml")?;

        let next = run("upgrade plan v1.35.0")?;
        for said in ["no feature gate WaitForAllControlPlaneComponents", "ContainerRuntimeVersion"] {
            assert!(next.mentions(said), "{said}: {next}");
        }
        let has_v1 = !node.exists("/sys/fs/cgroup/cgroup.controllers")?;
        assert_eq!((next.succeeded(), next.mentions("[ERROR SystemVerification]")), (!has_v1, has_v1), "{next}");
        let as_stock = Tool::DropIn.run(node, "upgrade plan v1.35.0")?;
        assert!(as_stock.succeeded() && as_stock.mentions("failCgroupV1") == has_v1, "{as_stock}");
        let allowed =
            Config::new(NEW).without("init").without("cluster").without("proxy").set("kubelet.failCgroupV1", false);
        with_config(node, "apply --yes", &allowed)?.ok()?;
        run("upgrade plan v1.35.0")?.ok()?;

        let flags = || node.read("/var/lib/kubelet/kubeadm-flags.env");
        assert!(flags()?.contains("--pod-infra-container-image"));
        let skipped = "preflight,control-plane,upload-config,kubelet-config,addon";
        run(&format!("upgrade apply v1.35.0 --yes --skip-phases {skipped}"))?.ok()?;
        assert!(!flags()?.contains("--pod-infra-container-image"));
        Ok(())
    })
}
