//! kind gives one v1beta3 file of five documents to both `init` and `join`.

use super::*;

const FILE: &str = "/kind/kubeadm.conf";

fn config(node: &Node, is_control_plane: bool) -> Config {
    let discovery = json!({"apiServerEndpoint": "192.0.2.11:6443", "token": TOKEN, "unsafeSkipCAVerification": true});
    let kubelet_flags =
        json!({"node-ip": node.address(), "node-labels": "", "provider-id": format!("kind://{}", node.name())});
    let registration = json!({"criSocket": CRI_SOCKET, "kubeletExtraArgs": kubelet_flags});
    let endpoint = json!({"advertiseAddress": node.address(), "bindPort": 6443});
    // An older release's config, for its API version.
    let config = Config::new(Release::V1_30)
        .without("proxy.featureGates")
        .set("cluster.kubernetesVersion", Release::NEWEST.tag())
        .set("cluster.clusterName", "kind")
        .set("cluster.apiServer.certSANs", json!(["localhost", "127.0.0.1"]))
        .api_server_arg("runtime-config", "")
        .arg("cluster.controllerManager.extraArgs", "enable-hostpath-provisioner", "true")
        .set("cluster.scheduler.extraArgs", Value::Null)
        .set("init.bootstrapTokens", json!([{"token": TOKEN}]))
        .set("init.localAPIEndpoint", endpoint.clone())
        .set("join.discovery.bootstrapToken", discovery)
        .set("proxy.iptables.minSyncPeriod", "1s");
    let config = ["init", "join"].into_iter().fold(config, |config, document| {
        config
            .set(&format!("{document}.nodeRegistration"), registration.clone())
            .set(&format!("{document}.skipPhases"), json!(["preflight"]))
    });
    let config = if is_control_plane { config.set("join.controlPlane.localAPIEndpoint", endpoint) } else { config };
    let documents = ["cluster", "init", "join", "kubelet", "proxy"];
    documents.into_iter().fold(config, |config, document| config.set(&format!("{document}.metadata.name"), "config"))
}

#[test]
#[ignore = "needs root"]
fn kind_boots_two_control_planes_and_a_worker() -> Result<()> {
    on_nodes(3, Release::NEWEST, |cluster| {
        let (first, second, worker) = (cluster.node(1), cluster.node(2), cluster.node(3));
        for (node, is_control_plane) in [(first, true), (second, true), (worker, false)] {
            node.write(FILE, config(node, is_control_plane).to_yaml()?)?;
        }
        // The image build takes every line for an image.
        let list = format!("config images list --kubernetes-version {}", Release::NEWEST.tag());
        assert_eq!(kubeadm(first, &list)?, Tool::Stock.run(first, &list)?.ok()?);

        let printed = kubeadm(first, &format!("init --config={FILE} --skip-token-print --v=6"))?;
        assert!(!printed.contains(TOKEN), "{printed}");
        copy_shared_keys(first, second)?;
        first.copy_to(second, &["/etc/kubernetes/admin.conf"])?;
        for node in [second, worker] {
            kubeadm(node, &format!("join --config {FILE} --v=6"))?;
        }
        expect_nodes(first, &["node1", "node2", "node3"])?;
        assert_eq!(first.get("node node3")?["spec"]["providerID"], "kind://node3");

        // The entrypoint, when the container comes back with another address.
        first.sh(&format!("sed -i s/192.0.2.11/192.0.2.77/g {FILE}; rm /etc/kubernetes/pki/apiserver.{{crt,key}}"))?;
        kubeadm(first, &format!("init phase certs apiserver --config {FILE}"))?;
        assert!(names_in(first, "/etc/kubernetes/pki/apiserver.crt")?.contains("192.0.2.77"));
        Ok(())
    })
}
