//! Clusters whose etcd or CA is not theirs.

use kubewright_acceptance::*;

const OLD: Release = Release::V1_30;
const NEW: Release = Release::V1_31;
const ETCD: &str = "https://[2001:db8::11]:2379";
const ETCD_PKI: &str = "/etc/own-etcd";

/// `document` is `init` or `join`.
fn on_ipv6(config: Config, document: &str, node: &Node, address: &str) -> Result<Config> {
    let endpoint = if document == "init" { "init" } else { "join.controlPlane" };
    Ok(config
        .set(&format!("{endpoint}.localAPIEndpoint.advertiseAddress"), address)
        .arg(&format!("{document}.nodeRegistration.kubeletExtraArgs"), "node-ip", address)
        .set(&format!("{document}.patches.directory"), quick_restarts(node)?))
}

fn serve_etcd(node: &Node) -> Result<()> {
    let server = format!("{ETCD_PKI}/etcd");
    node.spawn(
        &format!(
            "exec etcd --data-dir /var/lib/etcd --listen-client-urls {ETCD} --advertise-client-urls {ETCD} \
             --client-cert-auth --trusted-ca-file {server}/ca.crt \
             --cert-file {server}/server.crt --key-file {server}/server.key"
        ),
        "/root/etcd.log",
    )?;
    node.wait_for_sh("grep -q 'serving client traffic' /root/etcd.log")?;
    Ok(())
}

/// Starts an etcd that asks for client certificates, and gives the config's `etcd.external`.
fn start_etcd(node: &Node, config: &Config) -> Result<Value> {
    node.write(CONFIG, config.clone().set("cluster.certificatesDir", ETCD_PKI).to_yaml()?)?;
    Tool::Stock.phases(node, &["certs etcd-ca", "certs etcd-server", "certs apiserver-etcd-client"])?;
    let (server, client) = (format!("{ETCD_PKI}/etcd"), format!("{ETCD_PKI}/apiserver-etcd-client"));
    serve_etcd(node)?;
    let [authority, certificate, key] = [format!("{server}/ca.crt"), format!("{client}.crt"), format!("{client}.key")];
    Ok(json!({"endpoints": [ETCD], "caFile": authority, "certFile": certificate, "keyFile": key}))
}

#[test]
#[ignore = "needs root"]
fn an_ipv6_cluster_on_an_external_etcd_grows_changes_and_upgrades() -> Result<()> {
    on_nodes(2, OLD, |cluster| {
        let (first, second) = (cluster.node(1), cluster.node(2));
        let config = on_ipv6(Config::new(OLD), "init", first, "2001:db8::11")?
            .set("cluster.controlPlaneEndpoint", "[2001:db8::11]:6443")
            .set("cluster.networking", json!({"podSubnet": "2001:db8:1::/56", "serviceSubnet": "2001:db8:2::/112"}));
        let config = config.clone().set("cluster.etcd", json!({"external": start_etcd(first, &config)?}));
        let invitation = Invitation::from_init(&Tool::Kubewright.init(first, &config, "--upload-certs")?)?;

        let joining = on_ipv6(invitation.control_plane_config(OLD, second), "join", second, "2001:db8::12")?;
        second.write(CONFIG, joining.to_yaml()?)?;
        Tool::Kubewright.run(second, &format!("join --config {CONFIG}"))?.ok()?;
        assert!(!second.exists("/etc/kubernetes/manifests/etcd.yaml")?);
        let via_second = "kubectl --server https://[2001:db8::12]:6443";
        second.sh(&format!("{via_second} create configmap from-second"))?;
        first.get("configmap from-second")?;
        first.wait_for_ready("nodes node1 node2")?;

        let changed = config.arg("cluster.scheduler.extraArgs", "v", "1");
        with_config(first, "apply --yes", &changed)?.ok()?;
        with_config(second, "apply --yes", &changed)?.ok()?;
        second.sh("pgrep -f '^kube-scheduler .*--v=1'")?;

        an_empty_store_stands_in(second, &changed)?;

        cluster.nodes().iter().try_for_each(|node| node.load(NEW))?;
        Tool::Kubewright.run(first, &format!("upgrade apply {} --yes", NEW.tag()))?.ok()?;
        Tool::Kubewright.run(second, "upgrade node")?.ok()?;
        assert!(second.sh(&format!("{via_second} get --raw /version"))?.contains(&NEW.tag()));
        require_no_drift(second)?;

        Tool::Kubewright.run(second, "reset --force")?.ok()?;
        first.sh("kubectl get configmap from-second; kubectl delete node node2")?;
        its_owner_restores_the_data(first)
    })
}

/// The API server keeps the connections to etcd that it has, and nothing on the node gets a new one.
fn an_empty_store_stands_in(node: &Node, config: &Config) -> Result<()> {
    node.sh("nft 'add table inet apart; add chain inet apart out { type filter hook output priority 0; }
        add rule inet apart out tcp dport 2379 tcp flags syn reject with tcp reset'")?;
    let rehearse = |name, value| with_config(node, "plan --rehearse", &config.clone().api_server_arg(name, value));
    let good = rehearse("event-ttl", "2h")?;
    assert!(good.succeeded() && good.mentions("on an empty store, since etcd is out of reach"), "{good}");
    let fatal = rehearse("bind-address", "2001:db8::99")?;
    assert!(fatal.code == 1 && fatal.mentions("the rehearsal failed"), "{fatal}");
    node.sh("nft delete table inet apart").map(drop)
}

fn its_owner_restores_the_data(node: &Node) -> Result<()> {
    let made =
        shown(node.try_sh("kubewright backup create --to /root/backup.tar.zst; kubectl delete configmap from-second")?);
    assert!(made.succeeded() && made.mentions("proven with") && made.mentions("its owner's job"), "{made}");
    let restore =
        |flag: &str| node.try_sh(&format!("kubewright backup restore /root/backup.tar.zst --yes {flag}")).map(shown);
    assert!(restore("")?.mentions("--etcd-restored") && process_ids(node)?.api_server.is_empty());
    node.add(&lab()?.packages(Suite::Stable, &["zstd"])?)?;
    node.sh("cd /root; tar -x --zstd -f backup.tar.zst etcd.db; pkill -KILL -x etcd; mv /var/lib/etcd old
        etcdutl snapshot restore etcd.db --data-dir /var/lib/etcd --bump-revision 1000000000 --mark-compacted")?;
    serve_etcd(node)?;
    restore("--etcd-restored")?.ok()?;
    node.get("configmap from-second").map(drop)
}

#[test]
#[ignore = "needs root"]
fn a_cluster_with_an_external_ca_boots_and_takes_no_name_that_it_cannot_sign() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let (node, config) = (cluster.node(1), Config::new(Release::NEWEST));
        node.write(CONFIG, config.to_yaml()?)?;
        Tool::Stock.phases(node, &["certs all", "kubeconfig all"])?;
        node.sh("rm /etc/kubernetes/pki/ca.key")?;
        Tool::Kubewright.init(node, &config, "")?;
        node.wait_until_ready()?;

        let unsigned = shown(node.try_sh("kubewright rotate ca --yes")?);
        assert!(unsigned.code == 1 && unsigned.mentions("must sign") && unsigned.mentions("apiserver"), "{unsigned}");
        let renewed = shown(node.try_sh("kubewright rotate certs --yes")?);
        assert!(renewed.succeeded() && renewed.mentions("an external CA must sign these"), "{renewed}");
        let named = config.clone().set("cluster.apiServer.certSANs", json!(["api.lab.test"]));
        let refused = with_config(node, "apply --yes", &named)?;
        assert!(refused.code == 1 && refused.mentions("api.lab.test"), "{refused}");
        with_config(node, "apply --yes", &config.arg("cluster.controllerManager.extraArgs", "v", "1"))?.ok()?;
        node.sh("pgrep -f '^kube-controller-manager .*--v=1'; test ! -e /etc/kubernetes/pki/ca.key")?;
        require_no_drift(node)
    })
}
