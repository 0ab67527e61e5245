//! Changing a cluster that stock kubeadm made.

use kubewright_acceptance::*;

const SCHEDULER: &str = "/etc/kubernetes/manifests/kube-scheduler.yaml";
const BY_NEW_NAME: &str = "kubectl --tls-server-name api.lab.test get --raw /readyz";
const PULL_POLICY: &str = "kubectl run probe --image lab.test/workload:1 --dry-run=server -o jsonpath='{.spec.containers[0].imagePullPolicy}'";

#[test]
#[ignore = "needs root"]
fn a_stock_cluster_is_changed_and_brought_back() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let (node, old) = (cluster.node(1), Config::new(Release::NEWEST));
        Tool::Stock.init(node, &old, "")?;
        node.sh("kubectl create secret generic kept --from-literal a=b")?;
        node.wait_for_sh("kubectl get serviceaccount default")?;
        require_no_drift(node)?;
        assert_eq!(with_config(node, "plan -o json", &old)?.json()?["steps"], json!([]));
        unsafe_changes_are_refused(node, &old)?;

        let new = old.clone().api_server_arg("enable-admission-plugins", "NodeRestriction,AlwaysPullImages");
        let new = new.set("cluster.apiServer.certSANs", json!(["api.lab.test"]));
        let before = process_ids(node)?;
        assert!(!node.try_sh(BY_NEW_NAME)?.succeeded());
        with_config(node, "apply --yes", &new)?.ok()?;
        assert_eq!(node.sh(BY_NEW_NAME)?, "ok");
        assert_eq!(node.sh(PULL_POLICY)?, "Always");
        assert!(stored_config(node)?.contains("AlwaysPullImages"));
        let after = process_ids(node)?;
        assert!([&after.etcd, &after.api_server, &after.kubelet].iter().all(|id| !id.is_empty()), "{after:?}");
        assert_eq!(
            [&before.etcd, &before.kubelet],
            [&after.etcd, &after.kubelet],
            "etcd and the kubelet go on running"
        );
        require_no_drift(node)?;

        let again = with_config(node, "apply --yes", &new)?.ok()?;
        assert!(again.starts_with("No changes") && again.lines().count() == 1, "{again}");
        assert_eq!(process_ids(node)?.api_server, after.api_server);

        // The address is not the node's. With the rules set aside, only the API server's own exit shows that.
        let files = checksums(node)?;
        let fatal = new.clone().api_server_arg("bind-address", "203.0.113.9");
        let fatal_anywhere = new.clone().api_server_arg("service-node-port-range", "40000-30000");
        let stopped = with_config(node, "apply --yes --ignore-preflight-errors all", &fatal_anywhere)?;
        assert!(stopped.code == 1 && stopped.mentions("the rehearsal failed") && stopped.mentions(WANTED), "{stopped}");
        assert_eq!(process_ids(node)?.api_server, after.api_server);
        let failed = with_config(node, "apply --yes --ignore-preflight-errors all --skip-rehearsal", &fatal)?;
        assert!(
            failed.code == 1 && failed.mentions("cannot assign requested address") && failed.mentions("was undone"),
            "{failed}"
        );
        assert_eq!(checksums(node)?, files);
        assert_eq!(node.get("secret kept")?["data"]["a"], "Yg==");
        assert!(!stored_config(node)?.contains("203.0.113.9"));

        a_hand_edit_is_seen(node, &new)?;

        node.sh("kubewright rollback --yes")?;
        assert!(!node.try_sh(BY_NEW_NAME)?.succeeded());
        assert_eq!(node.sh(PULL_POLICY)?, "IfNotPresent");
        assert!(!stored_config(node)?.contains("AlwaysPullImages"));
        node.wait_for_sh("kubewright drift")?;
        assert!(node.try_sh("kubewright rollback --yes")?.mentions("no change to roll back"));
        Ok(())
    })
}

fn unsafe_changes_are_refused(node: &Node, config: &Config) -> Result<()> {
    let files = checksums(node)?;
    for (setting, value, reason) in [
        ("cluster.kubernetesVersion", "v1.34.9", "kubewright upgrade"),
        ("cluster.networking.serviceSubnet", "10.96.0.0/12", "Services keep their addresses"),
        ("cluster.certificatesDir", "/etc/kubernetes/other", "the cluster's CA"),
        ("cluster.etcd.local.dataDir", "/var/lib/other", "without its data"),
        ("cluster.etcd.local.imageTag", "3.4.13-0", "etcd cannot go from"),
        ("kubelet.cgroupDriver", "systemd", "old cgroups"),
    ] {
        let refused = with_config(node, "apply --yes", &config.clone().set(setting, value))?;
        assert!(refused.code == 1 && refused.mentions(reason), "{refused}");
    }
    let secret = config.clone().set("cluster.scheduler.extraEnvs", json!([{"name": "A", "value": "hunter2"}]));
    let plan = with_config(node, "plan", &secret.without("kubelet.imageGCHighThresholdPercent"))?.ok()?;
    assert!(
        !plan.contains("hunter2") && plan.contains("imageGCHighThresholdPercent: 100 (returns to its default)"),
        "{plan}"
    );
    assert!(plan.contains("Restarts: kubelet, kube-scheduler"), "{plan}");
    assert_eq!(checksums(node)?, files);
    Ok(())
}

fn a_hand_edit_is_seen(node: &Node, config: &Config) -> Result<()> {
    let manifest = node.read(SCHEDULER)?;
    node.write(SCHEDULER, manifest.replace("--leader-elect=true", "--leader-elect=false"))?;
    let drift = node.try_sh("kubewright drift --output json")?;
    let plan = with_config(node, "plan", config)?.ok()?;
    node.write(SCHEDULER, manifest)?;
    let edit = json!({"node": "node1", "where": SCHEDULER, "setting": "--leader-elect", "expected": "true", "actual": "false"});
    // Until the kubelet has acted on the edit, the running scheduler differs from it too.
    let mut found = drift.json()?["drift"].as_array().cloned().unwrap_or_default();
    found.retain(|line| line["where"] != "the running kube-scheduler");
    assert_eq!((drift.code, found), (1, vec![edit]), "{drift}");
    assert!(plan.starts_with("No changes") && plan.contains("--leader-elect: false (the config gives true)"), "{plan}");
    Ok(())
}

fn checksums(node: &Node) -> Result<String> {
    node.sh("find /etc/kubernetes /var/lib/kubelet/config.yaml -type f | sort | xargs sha256sum")
}
