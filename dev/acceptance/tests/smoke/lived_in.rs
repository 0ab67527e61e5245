//! One node that stock kubeadm made, and that people have patched and edited since.

use kubewright_acceptance::lived_in::*;
use kubewright_acceptance::*;

const API_SERVER: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
/// Says so whenever kube-proxy refuses connections to the `kubernetes` Service for want of an endpoint.
const WATCH_SERVICE: &str =
    "while sleep 0.5; do nft list map ip kube-proxy no-endpoint-services | sed -n /kubernetes:https/p; done";

#[test]
#[ignore = "needs root"]
fn a_lived_in_node_keeps_its_edits_through_an_apply_and_an_upgrade() -> Result<()> {
    on_nodes(1, Release::V1_33, |cluster| {
        let node = cluster.node(1);
        let config = lived_in_cluster(cluster.nodes(), Release::V1_33)?.arg("cluster.scheduler.extraArgs", "v", "1");

        // The first command that kubewright ever runs here has no copy of the key to go back to.
        node.write(KEYS, keys_with("B"))?;
        let refused = with_config(node, "apply --yes", &config)?;
        assert!(
            refused.code == 1 && refused.mentions("secrets in etcd are stored with the aescbc key `key1`"),
            "{refused}"
        );
        node.write(KEYS, keys_with("A"))?;
        node.write(POLICY, AUDIT_POLICY.replace("Metadata", "Metdata"))?;
        let refused = with_config(node, "apply --yes --ignore-preflight-errors all", &config)?;
        assert!(
            refused.code == 1 && refused.mentions("would not work after a restart") && refused.mentions("Metdata"),
            "{refused}"
        );
        node.write(POLICY, AUDIT_POLICY)?;
        let applied = with_config(node, "apply --yes", &config)?.ok()?;
        assert!(applied.contains("so it is tried first"), "{applied}");

        let config = config.arg("cluster.scheduler.extraArgs", "profiling", "false");
        let said = require_only_schedulers_restart(cluster, |node| with_config(node, "apply --yes", &config)?.ok())?;
        assert!(said.lines().last().is_some_and(|line| line.contains("with 10 hand edits kept")), "{said}");
        let drift = node.try_sh("kubewright drift -o json")?.json()?;
        assert_eq!(drift["drift"].as_array().map(Vec::len), Some(10), "{drift:#}");
        assert!(!node.get("-n kube-system configmap kubewright-state")?.to_string().contains(PASSWORD));
        what_would_not_take_effect_is_refused(node, &config)?;

        node.load(Release::V1_34)?;
        node.spawn(WATCH_SERVICE, "/root/withdrawn")?;
        let upgraded = node.sh("kubewright upgrade apply v1.34.3 --yes")?;
        assert_eq!(node.read("/root/withdrawn")?, "", "the Service was left without its one API server");
        assert_eq!(node.sh("kubectl get endpointslices -o name")?.lines().count(), 1);
        node.sh("curl -sSk --max-time 5 https://$(kubectl get service kubernetes -o jsonpath={.spec.clusterIP})")?;
        assert!(upgraded.lines().last().is_some_and(|line| line.contains("with 10 hand edits kept")), "{upgraded}");
        assert!(node.sh("kubectl get --raw /version")?.contains("v1.34.3"));
        require_edits_in_effect(node)?;
        let stale = with_config(node, "plan", &config)?;
        assert!(
            stale.code == 1 && stale.mentions("is behind the cluster") && !stale.mentions("kubewright upgrade"),
            "{stale}"
        );
        Ok(())
    })
}

fn what_would_not_take_effect_is_refused(node: &Node, config: &Config) -> Result<()> {
    let refuses = |config: &Config, reason: &str| -> Result<()> {
        let plan = with_config(node, "plan", config)?;
        ensure!(plan.code == 1 && plan.mentions(reason), "{plan}");
        Ok(())
    };
    refuses(&config.clone().set("kubelet.maxPods", 30), "kubeletconfiguration.yaml makes it 200")?;
    refuses(&config.clone().set("kubelet.serverTLSBootstrap", true), "`kubectl exec` and `logs` would fail")?;

    let patch = format!("{PATCHES}/kube-apiserver1+json.yaml");
    node.write(&patch, "[{op: add, path: /spec/containers/0/command/-, value: --insecure-port=0}]")?;
    assert!(node.try_sh("kubewright drift")?.mentions(&patch));
    refuses(config, "insecure-port")?;
    refuses(&config.clone().without("init"), "insecure-port")?;
    node.sh(&format!("rm '{patch}'"))?;

    let dropped = with_config(node, "plan --drop-hand-edits", config)?.ok()?;
    assert!(dropped.contains(&format!("a hand edit of {API_SERVER} will be lost (--audit-log-path")), "{dropped}");
    Ok(())
}
