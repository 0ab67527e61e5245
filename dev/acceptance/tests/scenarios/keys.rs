//! A node's keys over its life: supplied by the user, renewed, run out, and kept by `reset`.

use kubewright_acceptance::*;

const PKI: &str = "/etc/kubernetes/pki";
const SUPPLY_CA: &str = "mkdir -p /etc/kubernetes/pki; cd /etc/kubernetes/pki
    openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=kubernetes -days 999 -keyout ca.key -out ca.crt 2> /dev/null";
/// The kubelet's own certificate becomes one that ended long ago.
const EXPIRE_KUBELET: &str = "cd /etc/kubernetes/pki; pem=/var/lib/kubelet/pki/kubelet-client-current.pem
    openssl req -new -key $pem -subj /O=system:nodes/CN=system:node:node1 |
      openssl x509 -req -CA ca.crt -CAkey ca.key -not_before 20200101000000Z -not_after 20200102000000Z > /root/expired
    openssl pkey -in $pem >> /root/expired; cat /root/expired > $pem";

/// Whether each server shows the certificate that is on the disk.
fn serves_its_files(node: &Node) -> Result<()> {
    let script = format!(
        "for pair in 6443:apiserver 2379:etcd/server 2380:etcd/peer; do
           served=$(openssl s_client -connect 192.0.2.11:${{pair%:*}} < /dev/null 2> /dev/null | openssl x509 -noout -serial)
           [ $served = $(openssl x509 -in {PKI}/${{pair#*:}}.crt -noout -serial) ]
         done"
    );
    node.sh(&script).map(drop)
}

fn renew(node: &Node, tool: Tool, args: &str) -> Result<Output> {
    let output = tool.run(node, &format!("certs renew {args}"))?;
    assert!(output.succeeded(), "{output}");
    Ok(output)
}

#[test]
#[ignore = "needs root"]
fn renewed_certificates_come_into_use_even_after_all_have_run_out() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let config = Config::new(Release::NEWEST).quick_keys().set("init.patches.directory", quick_restarts(node)?);
        Tool::Stock.init(node, &config, "--skip-phases addon")?;
        // kubeadm restarts the kubelet as it ends.
        node.wait_for_sh("curl -fs 127.0.0.1:10248/healthz")?;
        let manifests = || node.sh("cat /etc/kubernetes/manifests/*");
        let (before, old_manifests) = (process_ids(node)?, manifests()?);

        assert!(renew(node, Tool::DropIn, "all")?.mentions("You must restart"));
        assert!(renew(node, Tool::Kubewright, "scheduler.conf --no-restart")?.mentions("You must restart"));
        assert_eq!(format!("{:?}", process_ids(node)?), format!("{before:?}"));

        let renewed = renew(node, Tool::Kubewright, "all")?;
        assert_eq!(renewed.stdout.matches("runs on its new certificates").count(), 4);
        serves_its_files(node)?;
        let after = process_ids(node)?;
        assert!(after.api_server != before.api_server && after.scheduler != before.scheduler);
        assert_eq!((&after.etcd, &after.kubelet, manifests()?), (&before.etcd, &before.kubelet, old_manifests));

        let kubeconfig = node.read("/etc/kubernetes/scheduler.conf")?;
        renew(node, Tool::Kubewright, "scheduler.conf")?;
        assert_eq!(process_ids(node)?.api_server, after.api_server, "only what reads a file restarts");
        node.sh("kubewright rollback --yes")?;
        assert_eq!(node.read("/etc/kubernetes/scheduler.conf")?, kubeconfig);

        // As after a year in a cupboard.
        node.write(WANTED, config.set("cluster.certificateValidityPeriod", "1s").to_yaml()?)?;
        renew(node, Tool::Stock, &format!("all --config {WANTED}"))?;
        node.sh(EXPIRE_KUBELET)?;
        node.cut_power()?;
        node.power_on()?;
        assert!(!node.try_sh("kubectl get nodes --request-timeout 3s")?.succeeded());
        let revived = renew(node, Tool::Kubewright, "all")?;
        assert!(revived.mentions("The kubelet's own") && !revived.mentions("not up yet"));
        serves_its_files(node)?;
        node.wait_until_ready()
    })
}

#[test]
#[ignore = "needs root"]
fn reset_keeps_what_was_supplied_whichever_tool_made_the_node() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let (node, config) = (cluster.node(1), Config::new(Release::NEWEST).quick_keys());
        let reset = |tool: Tool| tool.run(node, "reset --force")?.ok();
        let left = || node.sh(&format!("cd {PKI}; find . -type f -printf '%P\\n' | sort | xargs"));
        node.sh(SUPPLY_CA)?;
        let key = node.read(&format!("{PKI}/ca.key"))?;

        // Stock kubeadm leaves no record, so the certificate itself must tell.
        Tool::Stock.init(node, &config, "--skip-phases addon")?;
        assert!(
            reset(Tool::Kubewright)?
                .contains(&format!("delete them if it should not:\n\t{PKI}/ca.crt\n\t{PKI}/ca.key"))
        );
        assert_eq!(left()?, "ca.crt ca.key sa.key sa.pub\n");

        // This CA looks like any that `init` makes. What kubewright's own phase makes is not the user's.
        node.sh(&format!("rm {PKI}/sa.*"))?;
        Tool::Stock.phases(node, &["certs etcd-ca"])?;
        let locked =
            node.try_sh(&format!("flock /run/kubewright.lock kubewright init phase certs sa --config {CONFIG}"))?;
        assert!(locked.code == 1 && locked.mentions("another kubewright"), "{locked}");
        Tool::Kubewright.phases(node, &["certs front-proxy-ca"])?;
        Tool::Kubewright.init(node, &config, "--skip-phases addon")?;

        node.sh("cp /etc/kubernetes/manifests/etcd.yaml /root; echo ']' >> /etc/kubernetes/manifests/etcd.yaml")?;
        let blind = Tool::Kubewright.run(node, "reset --force")?;
        assert!(blind.code == 1 && blind.mentions("EtcdManifest") && node.exists("/var/lib/etcd/member")?, "{blind}");
        node.sh("cp /root/etcd.yaml /etc/kubernetes/manifests")?;
        for _ in 0..2 {
            reset(Tool::Kubewright)?;
            assert_eq!(left()?, "ca.crt ca.key etcd/ca.crt etcd/ca.key\n");
        }
        assert_eq!(node.read(&format!("{PKI}/ca.key"))?, key);

        node.write(&format!("{PKI}/mine.pem"), "")?;
        reset(Tool::DropIn)?;
        assert_eq!(node.files("/etc/kubernetes")?, [""; 0]);
        Ok(())
    })
}
