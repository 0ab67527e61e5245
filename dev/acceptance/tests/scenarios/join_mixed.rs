//! Each tool joins a control plane and a worker to the other's cluster.

use kubewright_acceptance::*;

const POLICY: &str = "/etc/kubernetes/audit-policy.yaml";
const AUDIT_LOG: &str = "/var/log/kubernetes/audit.log";

fn join_both(tool: Tool, cluster: &Cluster, invitation: &Invitation) -> Result<()> {
    let [first, second, worker] = [1, 2, 3].map(|number| cluster.node(number));
    tool.run(second, &invitation.control_plane(second))?.ok()?;
    tool.run(worker, &invitation.worker())?.ok()?;
    first.wait_for_ready("nodes node1 node2 node3")?;
    second.wait_for_control_plane()?;
    assert_eq!(first.etcd_voters()?, 2);
    Ok(())
}

/// At 1.32 the kubelet bootstraps before etcd is joined, and its socket is recorded on the Node.
#[test]
#[ignore = "needs root"]
fn kubewright_joins_a_stock_cluster() -> Result<()> {
    let release = Release::V1_32;
    on_nodes(3, release, |cluster| {
        let output = Tool::Stock.init(cluster.node(1), &Config::new(release), "--upload-certs")?;
        join_both(Tool::Kubewright, cluster, &Invitation::from_init(&output)?)?;
        let worker = cluster.node(1).get("node node3")?;
        assert!(worker["metadata"]["annotations"]["kubeadm.alpha.kubernetes.io/cri-socket"].is_string(), "{worker}");
        // Stock kubeadm finds the member that kubewright added, and takes it out.
        Tool::Stock.run(cluster.node(2), "reset --force")?.ok()?;
        assert_eq!(cluster.node(1).etcdctl("member list")?.lines().count(), 1);
        Ok(())
    })
}

#[test]
#[ignore = "needs root"]
fn stock_joins_a_kubewright_cluster_and_gets_its_mounts() -> Result<()> {
    let release = Release::NEWEST;
    on_nodes(3, release, |cluster| {
        for number in [1, 2] {
            cluster.node(number).write(POLICY, AUDIT_POLICY)?;
        }
        let config = Config::new(release)
            .api_server_arg("audit-policy-file", POLICY)
            .api_server_arg("audit-log-path", AUDIT_LOG);
        let output = Tool::Kubewright.init(cluster.node(1), &config, "--upload-certs")?;
        join_both(Tool::Stock, cluster, &Invitation::from_init(&output)?)?;
        assert!(cluster.node(2).read(AUDIT_LOG)?.contains("audit.k8s.io/v1"));
        Ok(())
    })
}

/// An upgrade by replacing nodes begins so.
#[test]
#[ignore = "needs root"]
fn a_control_plane_one_release_ahead_joins_a_stock_cluster() -> Result<()> {
    let (old, new) = (Release::V1_33, Release::V1_34);
    on_nodes(2, old, |cluster| {
        let (first, second) = (cluster.node(1), cluster.node(2));
        let invitation = Invitation::from_init(&Tool::Stock.init(first, &Config::new(old), "--upload-certs")?)?;
        second.load(new)?;
        second.install("kubelet", new)?;
        let config = invitation.control_plane_config(new, second).set("cluster.kubernetesVersion", new.tag());
        let refused = with_config(second, "join", &config)?;
        assert!(refused.code == 1 && refused.mentions("kubernetesVersion is `v1.34.3` in the file"), "{refused}");

        let joined = with_config(second, "join --cluster-config file", &config)?;
        assert!(joined.succeeded() && joined.mentions("another version than the rest"), "{joined}");
        first.wait_for_ready("nodes node1 node2")?;
        assert!(second.sh("kubectl --server https://192.0.2.12:6443 get --raw /version")?.contains(&new.tag()));
        assert!(stored_config(first)?.contains(&old.tag()));
        first.wait_for_ready("-n kube-system pod kube-apiserver-node2")?;
        let drift = first.try_sh("kubewright drift")?;
        assert!(drift.succeeded() && drift.mentions("kubernetesVersion"), "{drift}");

        let stored = "kubectl -n kube-system get configmap kubeadm-config -o jsonpath={.data.ClusterConfiguration}";
        second.sh(&format!("{stored} | sed s/{}/{}/ > /root/own.yaml", old.tag(), new.tag()))?;
        for flags in ["", "--drop-own-settings"] {
            let applied = second.try_sh(&format!("kubewright apply --config /root/own.yaml {flags}"))?;
            assert!(applied.mentions("No changes") && applied.mentions("its own kubernetesVersion"), "{applied}");
        }
        second.sh("kubewright upgrade node")?;
        assert!(second.sh("grep image: /etc/kubernetes/manifests/kube-apiserver.yaml")?.contains(&new.tag()));
        first.load(new)?;
        first.sh(&format!("kubewright upgrade apply {} --yes", new.tag()))?;
        // From afar, only the mirror Pods show, and a kubelet may take a minute to make one.
        first.wait_for_sh("kubectl -n kube-system get pods kube-controller-manager-node1 kube-scheduler-node1")?;
        let drift = second.try_sh("kubewright drift")?;
        assert!(drift.succeeded() && !drift.mentions("kubernetesVersion"), "{drift}");
        Ok(())
    })
}

/// Writes a static Pod that mounts two kubeconfigs as kube-vip does, the first with no type, and prints their starts.
fn add_own_pod(node: &Node, untyped: &str, created: &str) -> Result<()> {
    let volume =
        |name, file, kind| json!({"name": name, "hostPath": {"path": format!("/etc/kubernetes/{file}"), "type": kind}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "vip", "namespace": "kube-system"}, "spec": {
        "hostNetwork": true,
        "containers": [{
            "name": "vip",
            "image": WORKLOAD_IMAGE,
            "command": ["sh", "-c", "busybox grep -h '^kind:' /a /b; sleep 1000"],
            "volumeMounts": [{"name": "a", "mountPath": "/a"}, {"name": "b", "mountPath": "/b"}],
        }],
        "volumes": [volume("a", untyped, ""), volume("b", created, "FileOrCreate")],
    }});
    node.write("/etc/kubernetes/manifests/vip.yaml", pod.to_string())
}

#[test]
#[ignore = "needs root"]
fn a_users_static_pod_finds_the_kubeconfigs_that_it_mounts() -> Result<()> {
    on_nodes(2, Release::NEWEST, |cluster| {
        let (first, second) = (cluster.node(1), cluster.node(2));
        // Slow keys would give the Pod all the time that it needs to come first.
        let config = Config::new(Release::NEWEST).set("cluster.encryptionAlgorithm", "RSA-4096");
        add_own_pod(first, "admin.conf", "super-admin.conf")?;
        add_own_pod(second, "scheduler.conf", "admin.conf")?;
        let invitation = Invitation::from_init(&Tool::Kubewright.init(first, &config, "--upload-certs")?)?;
        Tool::Kubewright.run(second, &invitation.control_plane(second))?.ok()?;
        for node in [first, second] {
            node.wait_for_sh("test $(cat /var/log/pods/kube-system_vip-*/vip/0.log | grep -c 'kind: Config') = 2")?;
        }

        // Each of these would leave the other node's command without its input, or without a wait.
        first.sh("printf 'StdinNull yes\\nSessionType none\\nForkAfterAuthentication yes\\n' >> /root/.ssh/config")?;
        let applied =
            Tool::Kubewright.run(first, &format!("apply --config {CONFIG} --all-nodes --yes --ssh-user {SSH_USER}"))?;
        assert!(applied.succeeded() && applied.mentions("node2"), "{applied}");
        Ok(())
    })
}
