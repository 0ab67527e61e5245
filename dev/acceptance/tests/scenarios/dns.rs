//! An upgrade never leaves the cluster's DNS down.

use kubewright_acceptance::*;

const OLD: Release = Release::V1_33;
const NEW: Release = Release::V1_34;
const COREDNS: &str = "registry.k8s.io/coredns/coredns";

#[test]
#[ignore = "needs root"]
fn a_corefile_stops_an_upgrade_or_is_migrated_and_a_failed_coredns_goes_back() -> Result<()> {
    on_nodes(1, OLD, |cluster| {
        let node = cluster.node(1);
        let config = Config::new(OLD).quick_keys().set("init.patches.directory", quick_restarts(node)?);
        let config = config.set("cluster.scheduler.extraEnvs", json!([{"name": "ANY", "value": "hunter2"}]));
        Tool::Kubewright.init(node, &config, "")?;
        node.load(NEW)?;
        // Whether CoreDNS comes up must not hang on kube-proxy, which is replaced at the same time.
        node.sh("kubectl -n kube-system set env deployment/coredns KUBERNETES_SERVICE_HOST=192.0.2.11 KUBERNETES_SERVICE_PORT=6443")?;
        node.make_coredns_ready()?;
        let corefile = || node.sh("kubectl -n kube-system get configmap coredns -o jsonpath='{.data.Corefile}'");
        let set_corefile = |text: &str| {
            let patch = json!({"data": {"Corefile": text}}).to_string();
            node.run(&["kubectl", "-n", "kube-system", "patch", "configmap", "coredns", "-p", &patch], "")?.ok()
        };
        let image = || node.sh("kubectl -n kube-system get deployment coredns -o jsonpath='{..image}'");
        let upgrade = || {
            let output = Tool::Kubewright.run(node, "upgrade apply v1.34.3 --yes")?;
            eprintln!("{output}");
            anyhow::Ok(output)
        };
        let (working, old_image) = (corefile()?, image()?);

        let printed = Tool::Kubewright.run(node, "upgrade plan v1.34.3 --print-config")?.ok()?;
        assert!(printed.contains("name: ANY") && !printed.contains("hunter2"), "{printed}");

        // A running CoreDNS keeps its old Corefile when it cannot load the new, so nobody has noticed.
        set_corefile(&working.replace("    loop\n", "    loop\n    proxy . 192.0.2.1\n"))?;
        for refused in [Tool::Kubewright.run(node, "upgrade plan v1.34.3")?, upgrade()?] {
            assert!(
                refused.code == 1 && refused.mentions("CoreDNSMigration") && refused.mentions("`proxy`"),
                "{refused}"
            );
        }
        assert!(node.sh("kubectl get --raw /version")?.contains("v1.33.4"));

        // The new image cannot start.
        set_corefile(&working)?;
        node.sh(&format!("cd /root; ctr -n k8s.io images tag {COREDNS}:v1.12.1 lab.test/sound:1"))?;
        node.sh(&format!("ctr -n k8s.io images tag --force registry.k8s.io/kube-scheduler:v1.34.3 {COREDNS}:v1.12.1"))?;
        let failed = upgrade()?;
        assert!(failed.code == 1 && failed.mentions("the new coredns failed") && failed.mentions("it is as it was"));
        assert_eq!(image()?, old_image);
        assert_eq!(node.get("-n kube-system deployment coredns")?["status"]["availableReplicas"], 2);
        assert!(node.sh("kubectl get --raw /version")?.contains("v1.34.3"));

        // The real CoreDNS refuses `upstream`, so it comes up only if that is taken out.
        node.sh(&format!("ctr -n k8s.io images tag --force lab.test/sound:1 {COREDNS}:v1.12.1"))?;
        set_corefile(&working.replace("pods insecure\n", "pods insecure\n       upstream\n"))?;
        assert!(upgrade()?.ok()?.contains("`kubernetes upstream`"));
        assert_eq!((corefile()?, image()?), (working, format!("{COREDNS}:v1.12.1")));
        node.sh("kubectl -n kube-system rollout status deployment coredns --timeout 5s").map(drop)
    })
}
