//! `apply` of the rarer changes, and `apply` and `rollback` under a kill, a full disk and a dead API server.

use kubewright_acceptance::*;

const API_SERVER: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const JOURNAL: &str = "/var/lib/kubewright/journal/pending.json";
const SCHEDULER_CONFIG: &str = "/etc/kubernetes/scheduler/config.yaml";

/// A cluster from stock kubeadm.
fn stock_cluster(node: &Node, release: Release) -> Result<Config> {
    let config = Config::new(release).set("init.patches.directory", quick_restarts(node)?);
    Tool::Stock.init(node, &config, "--skip-phases preflight")?;
    node.sh("kubectl create secret generic kept --from-literal a=b")?;
    assert!(with_config(node, "apply", &config)?.ok()?.starts_with("No changes"));
    require_no_drift(node)?;
    Ok(config.without("init"))
}

/// All that a change may touch.
fn state(node: &Node) -> Result<String> {
    node.sh("find /etc/kubernetes /var/lib/kubelet/config.yaml -type f | sort | xargs sha256sum
        kubectl -n kube-system get configmap kubeadm-config kubelet-config kube-proxy -o jsonpath='{..data}'")
}

/// Starts `apply` on the wanted config, and kills it as soon as the shell's `condition` holds.
fn kill_apply_when(node: &Node, condition: &str) -> Result<()> {
    node.sh(&format!(
        "kubewright apply --yes --config {WANTED} >/root/killed.log 2>&1 & id=$!
        until {condition}; do kill -0 $id || {{ cat /root/killed.log; exit 1; }}; sleep 0.02; done
        kill -9 $id; wait $id || true; test -e {JOURNAL}"
    ))?;
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn a_killed_or_starved_apply_leaves_the_node_wholly_old_or_wholly_new() -> Result<()> {
    on_nodes(1, Release::V1_30, |cluster| {
        let node = cluster.node(1);
        let old = stock_cluster(node, Release::V1_30)?;
        let new = old.clone().api_server_arg("v", "1").arg("cluster.scheduler.extraArgs", "v", "1");
        let new = new.set("cluster.apiServer.certSANs", json!(["api.lab.test"])).set("kubelet.maxPods", 77);
        let before = state(node)?;

        node.sh("mount -t tmpfs -o size=4k none /var/lib/kubewright/journal")?;
        let starved = with_config(node, "apply --yes", &new)?;
        assert!(starved.code == 1 && starved.mentions("No space left"), "{starved}");
        node.sh("umount /var/lib/kubewright/journal")?;
        assert_eq!(state(node)?, before);

        for moment in ["grep -q 'maxPods: 77' /var/lib/kubelet/config.yaml", &format!("! test -e {API_SERVER}")] {
            kill_apply_when(node, moment)?;
            assert!(node.sh("kubewright rollback --yes")?.contains("It is undone"));
            assert_eq!(state(node)?, before, "killed when {moment}");
        }

        // The next apply undoes the rest of the last, and then does it all.
        kill_apply_when(node, "grep -qs -e --v=1 /etc/kubernetes/manifests/kube-scheduler.yaml")?;
        assert!(with_config(node, "apply --yes", &new)?.ok()?.contains("It is undone"));
        node.wait_for_sh("kubectl get node node1 -o jsonpath='{.status.capacity.pods}' | grep -x 77")?;
        require_no_drift(node)?;

        // After a restart the kubelet has never seen an API server, which is when it is least willing.
        node.sh(&format!("sed -i 's/--v=1/--no-such-flag/' {API_SERVER}"))?;
        node.wait_for_sh("! kubectl get --raw /readyz && ! pgrep -x kube-apiserver")?;
        node.sh("systemctl restart kubelet")?;
        assert_eq!(node.try_sh("kubewright drift")?.code, 2);
        node.sh("kubewright rollback --yes")?;
        assert_eq!(state(node)?, before);
        assert_eq!(node.get("secret kept")?["data"]["a"], "Yg==");
        require_no_drift(node)?;
        a_referenced_file_is_followed(node, &old)
    })
}

/// The scheduler reads its config once, and is the quickest to restart.
fn a_referenced_file_is_followed(node: &Node, config: &Config) -> Result<()> {
    let scheduler = |parallelism: &str| {
        let header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration";
        format!(
            "{header}\nclientConnection: {{kubeconfig: /etc/kubernetes/scheduler.conf}}\nparallelism: {parallelism}\n"
        )
    };
    let config = config
        .clone()
        .arg("cluster.scheduler.extraArgs", "config", SCHEDULER_CONFIG)
        .set("proxy.nftables.syncPeriod", "45s");
    node.write(SCHEDULER_CONFIG, scheduler("4"))?;
    let applied = with_config(node, "apply --yes", &config)?.ok()?;
    assert!(applied.contains("Restarts: kube-scheduler, kube-proxy"), "{applied}");
    let before = process_ids(node)?;

    node.write(SCHEDULER_CONFIG, scheduler("-1"))?;
    assert!(node.try_sh("kubewright drift")?.mentions(SCHEDULER_CONFIG));
    let failed = with_config(node, "apply --yes --ignore-preflight-errors all --skip-rehearsal", &config)?;
    assert!(failed.mentions("the node is as it was") && failed.mentions("parallelism"), "{failed}");
    assert_eq!(node.read(SCHEDULER_CONFIG)?, scheduler("4"));
    assert_eq!(node.read(&format!("{SCHEDULER_CONFIG}.rejected"))?, scheduler("-1"));
    let after = process_ids(node)?;
    assert_eq!(after.api_server, before.api_server);
    assert!(after.scheduler != before.scheduler && !after.scheduler.is_empty(), "{before:?} {after:?}");
    require_no_drift(node)
}

#[test]
#[ignore = "needs root"]
fn apply_changes_etcd_and_coredns_and_turns_encryption_on() -> Result<()> {
    const KEYS: &str = "/etc/kubernetes/encryption/config.yaml";
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let old = stock_cluster(node, Release::NEWEST)?;
        node.make_coredns_ready()?;
        let coredns = "kubectl -n kube-system get deployment coredns -o 'jsonpath={..image}'";
        node.sh(&format!("image=$({coredns}); ctr -n k8s.io images tag $image lab.test/coredns:${{image##*:}}"))?;
        let providers = json!([{"aescbc": {"keys": [{"name": "first", "secret": "A".repeat(32)}]}}, {"identity": {}}]);
        node.write(KEYS, encryption_config(providers))?;
        let new = old
            .clone()
            .api_server_arg("encryption-provider-config", KEYS)
            .arg("cluster.etcd.local.extraArgs", "log-outputs", "/var/log/etcd/etcd.log")
            .set("cluster.dns.imageRepository", "lab.test");
        with_config(node, "apply --yes", &new)?.ok()?;

        assert!(node.sh(coredns)?.starts_with("lab.test/coredns:"));
        node.sh(
            "grep -q 'elected leader' /var/log/etcd/etcd.log; kubectl create secret generic new --from-literal a=b",
        )?;
        assert!(node.etcdctl("get /registry/secrets/default/new")?.contains("k8s:enc:aescbc:v1:first"));
        assert_eq!(node.get("secret kept")?["data"]["a"], "Yg==");
        assert!(with_config(node, "apply", &new)?.ok()?.starts_with("No changes"));
        require_no_drift(node)?;

        for refused in [with_config(node, "apply --yes", &old)?, node.try_sh("kubewright rollback --yes")?] {
            assert!(refused.code == 1 && refused.mentions("`first`"), "{refused}");
        }
        assert_eq!(node.get("secret new")?["data"]["a"], "Yg==");
        Ok(())
    })
}
