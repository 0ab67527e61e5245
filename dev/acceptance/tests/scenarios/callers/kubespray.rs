//! Kubespray keeps five documents in one file, puts flags before subcommands, and scrapes keys and tokens.

use super::*;

const FILE: &str = "/etc/kubernetes/kubeadm-config.yaml";
const CLIENT: &str = "/etc/kubernetes/kubeadm-client.conf";
const CERTS: &str = "/etc/kubernetes/ssl";
const ADMIN: &str = "--kubeconfig /etc/kubernetes/admin.conf";
const LISTS: &str = "--ignore-preflight-errors= --skip-phases=";
const OLD: Release = Release::V1_33;

fn config(release: Release) -> Config {
    let upgrade =
        json!({"certificateRenewal": true, "etcdUpgrade": true, "ignorePreflightErrors": ["SystemVerification"]});
    Config::new(release)
        .set("cluster.clusterName", "cluster.local")
        .set("cluster.certificatesDir", CERTS)
        .set("cluster.dns.disabled", true)
        .set("cluster.apiServer.certSANs", json!(["localhost", "127.0.0.1"]))
        .api_server_arg("authorization-mode", "Node,RBAC")
        .api_server_arg("service-cluster-ip-range", "198.19.0.0/16")
        .api_server_arg("bind-address", "::")
        .arg("cluster.controllerManager.extraArgs", "cluster-cidr", "198.18.0.0/16")
        .set("upgrade.apply", upgrade.clone())
        .set("upgrade.apply.kubernetesVersion", release.tag())
        .set("upgrade.apply.forceUpgrade", true)
        .set("upgrade.node", upgrade)
}

/// Kubespray validates each file as it writes it.
fn template(node: &Node, path: &str, config: &Config) -> Result<()> {
    node.write(path, config.to_yaml()?)?;
    kubeadm(node, &format!("config validate --config {path}")).map(drop)
}

fn prepare(node: &Node) -> Result<()> {
    node.sh(&format!("mkdir -p {CERTS}; ln -s {CERTS} /etc/kubernetes/pki")).map(drop)
}

fn init(first: &Node) -> Result<String> {
    prepare(first)?;
    template(first, FILE, &config(OLD))?;
    let list = format!("config images list --config={FILE}");
    assert_eq!(kubeadm(first, &list)?, Tool::Stock.run(first, &list)?.ok()?);
    kubeadm(
        first,
        &format!("init --config={FILE} --ignore-preflight-errors= --skip-phases=addon/coredns --upload-certs"),
    )
}

fn client_config(first: &Node, token: &str) -> Result<Config> {
    let pin = ca_pin(first, &format!("{CERTS}/ca.crt"))?;
    Ok(Config::join(OLD, token, &pin).set("join.caCertPath", format!("{CERTS}/ca.crt")))
}

#[test]
#[ignore = "needs root"]
fn kubespray_builds_a_cluster_and_keeps_its_certificates() -> Result<()> {
    on_nodes(2, OLD, |cluster| {
        let (first, second) = (cluster.node(1), cluster.node(2));
        let printed = init(first)?;
        let mut keys = printed.lines().filter_map(|line| line.split_once("--certificate-key ")?.1.split(' ').next());
        let key = keys.next_back().with_context(|| format!("no key in {printed}"))?;
        kubeadm(first, &format!("{ADMIN} token delete {TOKEN} || :"))?;
        kubeadm(first, &format!("{ADMIN} token create {TOKEN}"))?;
        let as_control_plane = |key: &str| {
            let endpoint = json!({"advertiseAddress": second.address(), "bindPort": 6443});
            let control_plane = json!({"localAPIEndpoint": endpoint, "certificateKey": key});
            client_config(first, TOKEN).map(|config| config.set("join.controlPlane", control_plane))
        };

        // A worker that needs etcd's client certificate fetches it with the key that `init` printed.
        prepare(second)?;
        template(second, CLIENT, &as_control_plane(key)?)?;
        for phase in ["download-certs", "certs"] {
            kubeadm(second, &format!("join phase control-plane-prepare {phase} --config {CLIENT}"))?;
        }
        assert!(second.exists(&format!("{CERTS}/apiserver-etcd-client.key"))?);
        kubeadm(second, &format!("reset -f --cert-dir {CERTS}"))?;
        assert!(!second.exists(&format!("{CERTS}/ca.key"))?);

        let uploaded = kubeadm(first, &format!("init phase --config {FILE} upload-certs --upload-certs"))?;
        template(second, CLIENT, &as_control_plane(uploaded.lines().last().unwrap_or_default().trim())?)?;
        kubeadm(second, &format!("join --config {CLIENT} {LISTS}"))?;
        expect_nodes(second, &["node1", "node2"])?;

        let user = "kubeconfig user --client-name=kubernetes-admin-cluster.local --org=kubeadm:cluster-admins";
        first.write("/root/user.conf", kubeadm(first, &format!("{user} --config {FILE}"))?)?;
        first.sh("kubectl --kubeconfig /root/user.conf get secrets -A")?;
        keep_certificates(first)
    })
}

fn keep_certificates(first: &Node) -> Result<()> {
    template(first, FILE, &config(OLD).set("cluster.apiServer.certSANs", json!(["lb.test"])))?;
    first.sh(&format!("rm {CERTS}/apiserver.crt {CERTS}/apiserver.key"))?;
    kubeadm(first, &format!("init phase certs apiserver --config={FILE}"))?;
    assert!(names_in(first, &format!("{CERTS}/apiserver.crt"))?.contains("DNS:lb.test"));

    let expiring_within = |seconds: u64| {
        kubeadm(
            first,
            &format!(r#"certs check-expiration -o jsonpath="{{.certificates[?(@.residualTime<{seconds}.0)]}}""#),
        )
    };
    assert_eq!(expiring_within(40 * 86_400)?, "");
    assert!(expiring_within(400 * 86_400)?.contains(r#""name":"etcd-peer""#));
    assert_eq!(kubeadm(first, "certs renew all")?.matches(" renewed\n").count(), 11);
    assert!(!kubeadm(first, "certs check-expiration")?.contains("MISSING"));
    first.sh("kubectl get nodes").map(drop)
}

#[test]
#[ignore = "needs root"]
fn kubespray_upgrades_a_control_plane_and_a_worker() -> Result<()> {
    on_nodes(2, OLD, |cluster| {
        let (first, worker) = (cluster.node(1), cluster.node(2));
        init(first)?;
        prepare(worker)?;
        template(worker, CLIENT, &client_config(first, kubeadm(first, "token create")?.trim())?)?;
        kubeadm(worker, &format!("join --config {CLIENT} {LISTS}"))?;
        expect_nodes(first, &["node1", "node2"])?;

        let new = Release::NEWEST;
        for node in cluster.nodes() {
            node.load(new)?;
            node.install("kubeadm", new)?;
            template(node, FILE, &config(new).api_server_arg("event-ttl", "2h0m0s").set("kubelet.maxPods", 99))?;
        }
        kubeadm(first, &format!("upgrade apply -y {} --config={FILE}", new.tag()))?;
        first.sh(&format!("kubectl get --raw /version | grep -F {}", new.tag()))?;
        for phase in ["upload-config all", "addon kube-proxy"] {
            kubeadm(first, &format!("init phase {phase} --config {FILE}"))?;
        }
        kubeadm(worker, &format!("upgrade node --config={FILE}"))?;
        assert!(worker.read("/var/lib/kubelet/config.yaml")?.contains("maxPods: 99"));
        let coredns = first.wait_for_sh("kubectl -n kube-system get deployment coredns --ignore-not-found")?;
        assert_eq!(coredns, "", "Kubespray brings its own");
        for phase in ["etcd local", "control-plane all"] {
            kubeadm(first, &format!("init phase {phase} --config {FILE}"))?;
        }
        assert!(first.read("/etc/kubernetes/manifests/kube-apiserver.yaml")?.contains("--event-ttl=2h0m0s"));
        Ok(())
    })
}
