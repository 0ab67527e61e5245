//! Cluster API's bootstrap provider reads only exit codes. Its control-plane provider then looks at the cluster.

use super::*;

const JOIN: &str = "/run/kubeadm/kubeadm-join-config.yaml";

#[test]
#[ignore = "needs root"]
fn cluster_api_boots_two_control_planes_and_a_worker() -> Result<()> {
    on_nodes(3, Release::NEWEST, |cluster| {
        let (first, second, worker) = (cluster.node(1), cluster.node(2), cluster.node(3));
        let config = Config::new(Release::NEWEST).set("cluster.featureGates.ControlPlaneKubeletLocalMode", true);
        first.write("/run/kubeadm/kubeadm.yaml", format!("---\n{}", config.to_yaml()?))?;
        // The CAs arrive as files.
        first.sh("for key in ca etcd-ca front-proxy-ca; do
                    kubeadm init phase certs $key --config /run/kubeadm/kubeadm.yaml
                  done; kubeadm init phase certs sa")?;
        copy_shared_keys(first, second)?;
        let pin = ca_pin(first, "/etc/kubernetes/pki/ca.crt")?;
        kubeadm(first, "init --config /run/kubeadm/kubeadm.yaml --v 5")?;
        mint_token(first)?;

        let join = Config::join(Release::NEWEST, TOKEN, &pin);
        let control_plane = join.clone().set("join.controlPlane.localAPIEndpoint.advertiseAddress", second.address());
        second.write(JOIN, format!("---\n{}", control_plane.to_yaml()?))?;
        kubeadm(second, &format!("join --config {JOIN} --v 5"))?;

        // Ignition's path, and the single phases of the retry script.
        worker.write("/etc/kubeadm.yml", join.to_yaml()?)?;
        for phase in ["preflight --ignore-preflight-errors=DirAvailable--etc-kubernetes-manifests", "kubelet-start"] {
            kubeadm(worker, &format!("join phase {phase} --config=/etc/kubeadm.yml --v 5"))?;
        }
        expect_nodes(first, &["node1", "node2", "node3"])?;
        [first, second].into_iter().try_for_each(look_as_the_control_plane_provider)
    })
}

fn mint_token(node: &Node) -> Result<()> {
    let (id, secret) = TOKEN.split_once('.').context("no dot")?;
    let data = json!({
        "token-id": id, "token-secret": secret,
        "usage-bootstrap-signing": "true", "usage-bootstrap-authentication": "true",
        "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    });
    let metadata = json!({"name": format!("bootstrap-token-{id}"), "namespace": "kube-system"});
    let kind = "bootstrap.kubernetes.io/token";
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "stringData": data});
    node.apply(&secret.to_string())
}

fn look_as_the_control_plane_provider(node: &Node) -> Result<()> {
    let name = node.name();
    for component in ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
        let labels = format!("tier=control-plane,component={component}");
        node.wait_for_sh(&format!("kubectl -n kube-system get pods -l {labels} | grep '^{component}-{name} '"))?;
    }
    let labels = &node.get(&format!("node {name}"))?["metadata"]["labels"];
    assert_eq!(labels["node-role.kubernetes.io/control-plane"], "");
    assert!(node.etcdctl("member list")?.contains(&format!("started, {name}, ")));
    assert!(names_in(node, "/etc/kubernetes/pki/apiserver.crt")?.starts_with("subject=CN=kube-apiserver\n"));
    Ok(())
}
