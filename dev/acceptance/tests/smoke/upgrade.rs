//! `upgrade` of a cluster that stock kubeadm made.

use kubewright_acceptance::*;

const OLD: Release = Release::V1_33;
const NEW: Release = Release::V1_34;
const MANIFESTS: &str = "cat /etc/kubernetes/manifests/*";

/// Sends half of a request, and the rest some seconds after the API server has stopped listening.
const SLOW_REQUEST: &str = r#"
cd /etc/kubernetes/pki
body() {
  printf '{"metadata": '
  while (: < /dev/tcp/127.0.0.1/6443) 2> /dev/null; do sleep 0.5; done
  sleep 5
  printf '{"name": "in-flight"}}'
}
body | curl -sSk --http1.1 --cert apiserver-kubelet-client.crt --key apiserver-kubelet-client.key -X POST -T - \
  -H 'Content-Type: application/json' 'https://127.0.0.1:6443/api/v1/namespaces/default/configmaps'"#;

#[test]
#[ignore = "needs root"]
fn an_upgrade_leaves_helms_coredns_and_a_skipped_kube_proxy_alone() -> Result<()> {
    on_nodes(1, OLD, |cluster| {
        let node = cluster.node(1);
        let run = |args: &str| Tool::Kubewright.run(node, args);
        let config = Config::new(OLD);
        node.write("/root/patches/kube-scheduler.yaml", "metadata: {labels: {patched: 'yes'}}")?;
        Tool::Stock.init(node, &config, "--skip-phases addon/kube-proxy")?;
        node.load(NEW)?;
        node.sh("kubectl -n kube-system label deployment coredns app.kubernetes.io/managed-by=Helm")?;
        node.sh("kubectl -n kube-system scale deployment coredns --replicas 0")?;
        node.wait_until_ready()?;
        let coredns =
            || node.sh("kubectl -n kube-system get deployment coredns -o jsonpath='{.metadata.generation} {..image}'");
        let certificate = || node.read("/etc/kubernetes/pki/apiserver.crt");
        let (manifests, old_coredns, old_certificate) = (node.sh(MANIFESTS)?, coredns()?, certificate()?);

        // These stop before any change. The second upload also drops `proxy.disabled`, as Cluster API would.
        assert!(run("upgrade apply v1.35.0 --force")?.mentions("one minor release at a time"));
        let upload = |config: &Config| {
            node.write(CONFIG, config.to_yaml()?)?;
            node.sh(&format!("kubeadm init phase upload-config kubeadm --config {CONFIG}"))
        };
        upload(&config.clone().arg("cluster.scheduler.extraArgs", "feature-gates", "DevicePluginCDIDevices=true"))?;
        for command in ["plan v1.34.3", "apply v1.34.3 --yes"] {
            let refused = run(&format!("upgrade {command}"))?;
            assert!(refused.code == 1 && refused.mentions("DevicePluginCDIDevices"), "{refused}");
        }
        upload(&config)?;
        let plan = run("upgrade plan v1.34.3 -o json")?.json()?;
        let row = json!({"name": "kubelet", "currentVersion": "v1.33.4", "newVersion": "v1.34.3", "nodeName": "node1"});
        assert_eq!(plan["availableUpgrades"][0]["components"][0], row, "{plan}");
        assert!(run("upgrade diff v1.34.3")?.ok()?.contains("+    image: registry.k8s.io/kube-apiserver:v1.34.3"));
        assert!(run("upgrade apply v1.34.3 --dry-run")?.ok()?.contains("back up etcd"));
        assert_eq!(run("upgrade apply v1.34.3")?.code, 1, "nobody confirmed it");
        assert_eq!((node.sh(MANIFESTS)?, certificate()?), (manifests, old_certificate.clone()));

        node.spawn(SLOW_REQUEST, "/root/slow.log")?;
        let upgraded = run("upgrade apply v1.34.3 --yes --patches /root/patches")?;
        assert!(upgraded.succeeded(), "{upgraded}");
        for said in ["CoreDNS is managed by Helm", "kube-proxy was skipped or removed", "drain"] {
            assert!(upgraded.mentions(said), "{said}: {upgraded}");
        }
        assert!(node.sh("kubectl get --raw /version")?.contains("v1.34.3"));
        assert!(node.read("/root/slow.log")?.contains(r#""uid""#), "{}", node.read("/root/slow.log")?);
        assert_eq!(coredns()?, old_coredns);
        assert_eq!(node.get("-n kube-system daemonsets")?["items"], json!([]));
        assert_ne!(certificate()?, old_certificate);
        assert!(upgraded.mentions("It works on a copy") && run("backup list")?.ok()?.contains("upgrade   proven with"));

        // The patch is kept without being named again, and stock kubeadm would write the same manifests.
        let manifests = node.sh(MANIFESTS)?;
        assert!(run("upgrade node")?.ok()?.contains("nothing to do"));
        assert_eq!(node.sh(MANIFESTS)?, manifests);
        let stock = node.sh(&format!("{} upgrade diff v1.34.3", NEW.program("kubeadm")))?;
        let changed: Vec<&str> =
            stock.lines().filter(|line| line.starts_with("- ") || line.starts_with("+ ")).collect();
        assert_eq!(changed, [r#"-    patched: "yes""#], "{stock}");
        node.wait_for_sh("kubewright drift")?;

        run("addon take-back coredns --yes")?.ok()?;
        assert!(coredns()?.ends_with(" registry.k8s.io/coredns/coredns:v1.12.1"));
        assert!(run("addon list")?.ok()?.contains("is managed by kubewright"));
        run("addon hand-over coredns --yes")?.ok()?;
        assert!(run("addon list")?.ok()?.contains("was handed over"));
        assert!(stored_config(node)?.contains("disabled: true"));
        Ok(())
    })
}
