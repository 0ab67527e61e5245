//! The rarer mounts under a real kubelet, in containers whose images come from a real registry.

use kubewright_acceptance::*;

const MIRROR: &str = "127.0.0.1:5000/mirror";
const REGISTRY: &str =
    "{version: 0.1, storage: {filesystem: {rootdirectory: /var/registry}}, http: {addr: '127.0.0.1:5000'}}";
const POLICY: &str = "/etc/kubernetes/audit/policy.yaml";
const EGRESS: &str = "/etc/kubernetes/egress.yaml";
const SOCKET: &str = "/run/tunnel/proxy.sock";

/// Pushes the node's own images under the mirror's names, all but the scheduler's.
fn start_mirror(node: &Node) -> Result<()> {
    spawn_registry(node, REGISTRY)?;
    node.wait_for_sh("curl -s http://127.0.0.1:5000/")?;
    push(node, "-v -e scheduler -e workload")
}

/// `filter` holds the arguments of a `grep` that chooses among the names.
fn push(node: &Node, filter: &str) -> Result<()> {
    node.sh(&format!(
        "for image in $(ctr -n k8s.io images list -q | grep -v -e ^sha256: -e ^{MIRROR} | grep {filter}); do
            ctr -n k8s.io images push --plain-http {MIRROR}/${{image##*/}} $image
        done"
    ))
    .map(drop)
}

fn with_rare_paths(node: &Node, config: Config) -> Result<Config> {
    node.write("/srv/policies/live.yaml", AUDIT_POLICY)?;
    node.sh(&format!("mkdir -p /etc/kubernetes/audit; ln -s /srv/policies/live.yaml {POLICY}"))?;
    let connection = json!({"proxyProtocol": "GRPC", "transport": {"uds": {"udsName": SOCKET}}});
    let selections = json!([{"name": "cluster", "connection": connection}]);
    let (version, kind) = ("apiserver.k8s.io/v1beta1", "EgressSelectorConfiguration");
    node.write(EGRESS, json!({"apiVersion": version, "kind": kind, "egressSelections": selections}).to_string())?;
    Ok(config
        .api_server_arg("audit-policy-file", POLICY)
        .api_server_arg("audit-log-path", "/var/log/audit/api.log")
        .api_server_arg("egress-selector-config-file", EGRESS)
        .arg("cluster.etcd.local.extraArgs", "log-outputs", "/var/log/etcd/etcd.log"))
}

#[test]
#[ignore = "needs root"]
fn init_pulls_its_images_and_mounts_a_link_a_late_socket_and_etcds_log() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        start_mirror(node)?;
        let config = with_rare_paths(node, Config::new(Release::NEWEST).set("cluster.imageRepository", MIRROR))?;
        let refused = Tool::Kubewright.try_init(node, &config, "")?;
        assert!(refused.mentions(&format!("Pulled {MIRROR}/kube-apiserver:")), "{refused}");
        let cause = refused.stderr.split_once("[ERROR ImagePull]").context(refused.to_string())?.1;
        assert!(refused.code == 1 && cause.contains("kube-scheduler") && cause.contains("not found"), "{refused}");

        push(node, "scheduler")?;
        let output = Tool::Kubewright.init(node, &config, "")?;
        assert!(output.contains(&format!("Pulled {MIRROR}/kube-scheduler:")), "{output}");
        node.wait_until_ready()?;
        node.sh("grep -q audit.k8s.io /var/log/audit/api.log; grep -q 'elected leader' /var/log/etcd/etcd.log")?;
        node.spawn(&format!("systemd-socket-activate --listen {SOCKET} true"), "/root/socket.log")?;
        node.wait_for_sh(&format!("test -S /proc/$(pgrep -x kube-apiserver)/root{SOCKET}"))?;
        require_no_drift(node)
    })
}
