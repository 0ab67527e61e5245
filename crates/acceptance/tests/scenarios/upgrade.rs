//! The ways back from an upgrade, and back to stock kubeadm.

use kubewright_acceptance::*;

const OLD: Release = Release::V1_33;
const NEW: Release = Release::V1_34;

#[test]
#[ignore = "needs root"]
fn stock_kubeadm_upgrades_a_kubewright_cluster_and_its_mounts_survive() -> Result<()> {
    on_nodes(1, OLD, |cluster| {
        let node = cluster.node(1);
        node.write(
            "/etc/kubernetes/audit.yaml",
            "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]",
        )?;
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
