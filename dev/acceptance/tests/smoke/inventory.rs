//! A cluster's life from one file, on hosts that have nothing, at a site with no internet.

use kubewright_acceptance::*;

const POLICY: &str = "/etc/kubernetes/audit/policy.yaml";
const MANIFEST: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: network}, data: {mtu: '1400'}}";

#[test]
#[ignore = "needs root"]
fn one_file_builds_changes_and_shrinks_a_cluster() -> Result<()> {
    on_nodes(3, Release::NEWEST, |cluster| {
        let (hosts, laptop) = (&cluster.nodes()[..2], Laptop::on(cluster.node(3))?);
        let (first, worker) = (&hosts[0], &hosts[1]);
        worker.make_bare()?;
        laptop.write("policy.yaml", AUDIT_POLICY)?;
        laptop.write("network.yaml", MANIFEST)?;
        laptop.write("patches/kube-apiserver.yaml", "spec: {terminationGracePeriodSeconds: 2}")?;
        let config = Config::new(Release::NEWEST)
            .quick_keys()
            .with_hosts(hosts, 1)
            .set("inventory.patches", "patches")
            .set("inventory.manifests", json!(["network.yaml"]))
            .push("inventory.files", json!({"source": "policy.yaml", "path": POLICY, "role": "control-plane"}))
            .api_server_arg("audit-policy-file", POLICY)
            .api_server_arg("audit-log-path", "/var/log/audit/api.log");
        let config = laptop.supply(config, Release::NEWEST)?;
        laptop.describe(&config)?;

        let before = lasting_files(worker)?;
        let plan = shown(laptop.kubewright("plan")?).ok()?;
        assert!(plan.contains("install containerd") && plan.contains("create ConfigMap"), "{plan}");
        assert_eq!(lasting_files(worker)?, before);
        shown(laptop.kubewright("apply --yes --write-kubeconfig admin.conf")?).ok()?;
        let nodes = laptop.sh("kubectl --kubeconfig admin.conf get nodes --no-headers")?;
        assert_eq!(nodes.matches(" Ready ").count(), 2, "{nodes}");
        assert_eq!(first.get("configmap network")?["data"]["mtu"], "1400");
        assert_eq!(first.sh(&format!("stat -c %a {POLICY}"))?, "600\n");
        assert!(!worker.exists(POLICY)?);
        require_nothing_to_do(&laptop)?;
        let status = shown(laptop.kubewright("status")?).ok()?;
        assert!(status.contains("1 of 1 members serve") && status.contains("No problems"), "{status}");

        shown(laptop.kubewright("config export --to copy")?).ok()?;
        let of_copy = laptop.sh("kubewright plan --config copy/cluster.yaml")?;
        assert!(
            of_copy.contains("No changes") && laptop.sh(&format!("cat copy/files{POLICY}"))? == AUDIT_POLICY,
            "{of_copy}"
        );

        laptop.describe(&config.clone().set("kubelet.maxPods", 77))?;
        shown(laptop.kubewright("apply --yes")?).ok()?;
        first.wait_for_sh("kubectl get nodes -o 'jsonpath={..capacity.pods}' | grep -x '77 77'")?;
        shown(laptop.kubewright("rollback --yes")?).ok()?;
        first.wait_for_sh("kubectl get nodes -o 'jsonpath={..capacity.pods}' | grep -x '110 110'")?;
        laptop.describe(&config)?;
        require_nothing_to_do(&laptop)?;

        first.write(POLICY, AUDIT_POLICY.replace("Metadata", "None"))?;
        let drift = shown(laptop.kubewright("drift")?);
        assert!(drift.code == 1 && drift.mentions(POLICY), "{drift}");
        first.write(POLICY, AUDIT_POLICY)?;

        let refused = shown(laptop.kubewright("node remove node2 --dead --yes")?);
        assert!(refused.code == 1 && refused.mentions("still answers"), "{refused}");
        shown(laptop.kubewright("node remove node2 --yes")?).ok()?;
        assert_eq!(first.sh("kubectl get nodes -o name")?, "node/node1\n");
        assert!(!worker.exists("/etc/kubernetes/kubelet.conf")?);

        worker.cut_power()?;
        first.sh("mv /etc/kubernetes/manifests/kube-apiserver.yaml /root; pkill -KILL -x kube-apiserver")?;
        let status = shown(laptop.kubewright("status")?);
        assert!(status.code == 1 && status.mentions("failing: kube-apiserver"), "{status}");
        shown(laptop.kubewright("support-bundle --to bundle.tar.gz")?).ok()?;
        let names = laptop.sh("tar -tzf bundle.tar.gz")?;
        assert!(names.contains("hosts/node1/logs/etcd.log") && names.contains("status.txt"), "{names}");
        assert!(!laptop.sh("tar -xzOf bundle.tar.gz")?.contains("PRIVATE KEY"));
        Ok(())
    })
}

fn lasting_files(node: &Node) -> Result<String> {
    node.sh("find /etc /usr/local /opt /var/lib /home /root /tmp -xdev -type f -not -path '/var/lib/wtmpdb/*' | sort")
}
