//! With no Inventory: a stock cluster gets an endpoint, grows, moves, and takes a CA of its owner's.

use kubewright_acceptance::*;

use crate::writer::Writer;

const RELEASE: Release = Release::NEWEST;
/// The owner's CA is an intermediate.
const OWN_CA: &str = r#"mkdir /root/own; cd /root/own
    new() { openssl req -x509 -newkey rsa:2048 -noenc -days 900 -subj /CN=$1 -keyout $1.key -out $1.crt "${@:2}"; }
    new root; new ca -CA root.crt -CAkey root.key -addext keyUsage=digitalSignature,keyCertSign"#;

/// No request matches it, so only its bundle counts.
fn set_webhook(node: &Node, authorities: &str) -> Result<()> {
    let bundle = node.sh(&format!("cat {authorities} | base64 -w0"))?;
    let client = json!({"url": "https://hook.lab.test", "caBundle": bundle});
    let hook = json!({"name": "hook.lab.test", "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    let (version, kind) = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    node.apply(
        &json!({"apiVersion": version, "kind": kind, "metadata": {"name": "own"}, "webhooks": [hook]}).to_string(),
    )
}

fn require_endpoint(nodes: &[Node], name: &str) -> Result<()> {
    for node in nodes {
        node.sh(&format!("kubectl config view | grep -F 'server: https://{name}:6443'; kubectl get nodes"))?;
        node.sh(&format!("kubectl -n kube-public get configmap cluster-info -o yaml | grep -F {name}:6443"))?;
        require_no_drift(node)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn a_cluster_with_no_endpoint_gets_one_grows_and_takes_a_supplied_ca() -> Result<()> {
    on_nodes(3, RELEASE, |cluster| {
        let (nodes, first) = (cluster.nodes(), cluster.node(1));
        for node in nodes {
            node.sh("printf '192.0.2.11 first.lab.test brief.lab.test\n192.0.2.12 second.lab.test\n' >>/etc/hosts")?;
        }
        let config = Config::new(RELEASE)
            .quick_keys()
            .without("cluster.controlPlaneEndpoint")
            .set("kubelet.serverTLSBootstrap", true);
        let invitation = Invitation::from_init(&Tool::Stock.init(first, &config, "--skip-phases addon/coredns")?)?;
        first.wait_for_ready("-n kube-system pods")?;

        let at = |name: &str| config.clone().set("cluster.controlPlaneEndpoint", format!("{name}:6443"));
        for name in ["brief.lab.test", "first.lab.test"] {
            with_config(first, "apply --yes", &at(name))?.ok()?;
        }
        let dropped = first.try_sh("kubectl --server https://brief.lab.test:6443 get nodes")?;
        assert!(dropped.mentions("not brief.lab.test"), "{dropped}");
        require_endpoint(&nodes[..1], "first.lab.test")?;
        let uploaded =
            first.sh(&format!("kubeadm init phase upload-certs --upload-certs --config {WANTED} | tail -n 1"))?;
        let invitation = Invitation { certificate_key: uploaded.trim().to_owned(), ..invitation };
        for (tool, node) in [Tool::Stock, Tool::Kubewright].into_iter().zip(&nodes[1..]) {
            tool.run(node, &invitation.control_plane(node))?.ok()?;
        }
        assert_eq!(first.etcd_voters()?, 3);
        let read_logs = "for node in node{1,2,3}; do kubectl -n kube-system logs --tail 1 etcd-$node; done";
        first.wait_for_sh(&format!("kubectl get csr -o name | xargs kubectl certificate approve; {read_logs}"))?;

        let writer = Writer::start(first)?;
        first.sh("kubectl create configmap network --from-literal host=first.lab.test")?;
        let held = with_config(first, "apply --yes --all-nodes", &at("second.lab.test"))?;
        assert!(held.code == 1 && held.mentions("configmaps default/network: it names first.lab.test"), "{held}");
        let keeping = at("second.lab.test").set("cluster.apiServer.certSANs", json!(["first.lab.test"]));
        with_config(first, "apply --yes --all-nodes", &keeping)?.ok()?;
        first.sh("kubectl --server https://first.lab.test:6443 get nodes")?;
        require_endpoint(nodes, "second.lab.test")?;

        first.sh(&format!("{OWN_CA}; cp /etc/kubernetes/pki/ca.crt /root/former.crt"))?;
        set_webhook(first, "/root/former.crt")?;
        let rotate = || first.try_sh("kubewright rotate ca --from /root/own --yes").map(shown);
        let stopped = rotate()?;
        assert!(stopped.code == 1 && stopped.mentions("own: its caBundle has only the old"), "{stopped}");
        set_webhook(first, "/root/former.crt /root/own/ca.crt")?;
        rotate()?.ok()?;
        assert_eq!(writer.require_nothing_lost()?, 0);

        first.sh(read_logs)?;
        for node in nodes {
            assert_eq!(node.read("/etc/kubernetes/pki/ca.crt")?, first.read("/root/own/ca.crt")?);
            for port in [6443, 10250] {
                first.sh(&format!("curl -s --cacert /root/own/ca.crt https://{}:{port}/healthz", node.address()))?;
            }
        }
        require_endpoint(nodes, "second.lab.test")
    })
}
