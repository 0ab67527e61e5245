//! `--all-nodes`, on clusters that stock kubeadm made.

use kubewright_acceptance::*;

const IGNORED: &str = "--ignore-preflight-errors SystemVerification";

/// Makes the first `control_planes` nodes control planes, and the rest workers.
fn stock_cluster(cluster: &Cluster, config: &Config, control_planes: usize) -> Result<()> {
    let first = cluster.node(1);
    let key = first.sh("kubeadm certs certificate-key")?;
    Tool::Stock.init(
        first,
        &config.clone().set("init.certificateKey", key.trim()),
        "--upload-certs --skip-phases addon/coredns",
    )?;
    let join = first.sh("kubeadm token create --print-join-command")?;
    for (index, node) in cluster.nodes().iter().enumerate().skip(1) {
        let role = format!(
            "--control-plane --certificate-key {} --apiserver-advertise-address {}",
            key.trim(),
            node.address()
        );
        node.sh(&format!("{} {IGNORED} {}", join.trim(), if index < control_planes { &role } else { "" }))?;
    }
    first.wait_for_ready("nodes")
}

fn has_row(output: &Output, node: &str, state: &str) -> bool {
    output.stdout.lines().any(|line| line.starts_with(node) && line.ends_with(&format!("  {state}")))
}

#[test]
#[ignore = "needs root"]
fn an_upgrade_stops_at_a_failed_node_and_resumes() -> Result<()> {
    on_nodes(3, Release::V1_33, |cluster| {
        let (first, second, worker) = (cluster.node(1), cluster.node(2), cluster.node(3));
        stock_cluster(cluster, &Config::new(Release::V1_33), 2)?;
        cluster.nodes().iter().try_for_each(|node| node.load(Release::V1_34))?;
        worker.sh("rm /usr/local/bin/kubewright")?;
        let upgrade = || first.try_sh("kubewright upgrade apply v1.34.3 --all-nodes --yes");
        let proxy = || first.sh("kubectl -n kube-system get daemonset kube-proxy -o wide");

        // A file where the backups' folder belongs passes the checks, and fails the run.
        second.write("/var/lib/kubewright/backups", "")?;
        let stopped = upgrade()?;
        for (node, state) in [("node1", "changed"), ("node2", "failed"), ("node3", "not started")] {
            assert!(stopped.code == 1 && has_row(&stopped, node, state), "{stopped}");
        }
        assert!(proxy()?.contains("v1.33.4"), "addons wait for the last control plane");

        second.sh("rm /var/lib/kubewright/backups")?;
        let resumed = upgrade()?;
        for (node, state) in [("node1", "up to date"), ("node2", "changed"), ("node3", "changed")] {
            assert!(resumed.succeeded() && has_row(&resumed, node, state), "{resumed}");
        }
        assert!(resumed.mentions("node1, node2, node3") && resumed.mentions("drain"), "{resumed}");
        assert!(second.sh("kubectl --server https://192.0.2.12:6443 get --raw /version")?.contains("v1.34.3"));
        assert!(proxy()?.contains("v1.34.3"));
        worker.sh("kubewright version && test -e /var/lib/kubelet/instance-config.yaml")?;
        second.etcdctl("endpoint health --cluster")?;
        first.wait_for_ready("nodes")
    })
}
