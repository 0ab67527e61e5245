//! A cluster that stock kubeadm made, and that people have edited since, comes under an Inventory.

use kubewright_acceptance::lived_in::*;
use kubewright_acceptance::*;

#[test]
#[ignore = "needs root"]
fn a_lived_in_cluster_is_exported_and_its_dead_first_control_plane_replaced() -> Result<()> {
    on_nodes(4, Release::NEWEST, |cluster| {
        let (hosts, laptop) = (&cluster.nodes()[..3], Laptop::on(cluster.node(4))?);
        let (first, second) = (&hosts[0], &hosts[1]);
        lived_in_cluster(hosts, Release::NEWEST)?;
        first.sh("kubectl label node node1 example.test/rack=a")?;
        let export = format!("kubewright config export --to /home/ops/cluster --ssh-user {SSH_USER}");
        shown(second.try_sh(&export)?).ok()?;
        let exported = shown(second.sh("cd /home/ops/cluster; grep -r '' .")?);
        assert!([PASSWORD, &"A".repeat(32), "PRIVATE KEY"].iter().all(|secret| !exported.contains(secret)));
        assert!(["321Mi", "terminated-pod-gc-threshold=77", "4321"].iter().all(|edit| exported.contains(edit)));
        assert_eq!(second.try_sh(&export)?.code, 1);
        second.copy_to(cluster.node(4), &["/home/ops/cluster"])?;
        laptop.write(".gitignore", "")?;
        require_nothing_to_do(&laptop)?;
        let drift = shown(second.try_sh("kubewright drift --all-nodes")?);
        assert!(drift.code == 1 && hosts.iter().all(|host| drift.mentions(host.name())), "{drift}");

        first.cut_power()?;
        let status = shown(laptop.kubewright("status")?);
        assert!(
            status.code == 1 && status.mentions("can spare 0") && status.mentions("node remove node1 --dead"),
            "{status}"
        );
        let refused = shown(laptop.kubewright("node remove node1 --yes")?);
        assert!(refused.code == 1 && refused.mentions("--dead"), "{refused}");
        shown(laptop.kubewright("node remove node1 --dead --yes")?).ok()?;
        assert_eq!(second.etcd_voters()?, 2);

        first.boot_new_disk(Release::NEWEST)?;
        shown(laptop.apply()?);
        assert_eq!(first.etcd_voters()?, 3);
        assert_eq!(first.get("node node1")?["metadata"]["labels"]["example.test/rack"], "a");
        require_settings_in_effect(first)?;
        require_edits_in_effect(second)?;
        require_nothing_to_do(&laptop)?;

        // A new key goes first into the list, as people write it. No server may write with it before all can read it.
        let keys = json!([{"name": "key2", "secret": "B".repeat(32)}, {"name": "key1", "secret": "A".repeat(32)}]);
        laptop.write("keys.yaml", encryption_config(json!([{"aescbc": {"keys": keys}}, {"identity": {}}])))?;
        laptop.sh(&format!(
            "sed -i '/^files:/a- {{source: keys.yaml, path: {KEYS}, role: control-plane}}' cluster.yaml"
        ))?;
        let stopped = shown(laptop.signal_apply("INT", "[node1] restart kube-apiserver")?);
        assert!(
            stopped.contains("run the same command again") && !stopped.contains("[node2] restart kube-apiserver"),
            "{stopped}"
        );
        first.sh("kubectl create secret generic between --from-literal a=b")?;
        second.sh("kubectl --server https://192.0.2.12:6443 get secret between")?;
        let said = shown(laptop.apply()?);
        assert!(!said.contains(&"B".repeat(32)));
        first.sh("kubectl create secret generic after --from-literal a=b")?;
        assert!(first.etcdctl("get /registry/secrets/default/after")?.contains("aescbc:v1:key2"));
        require_nothing_to_do(&laptop)
    })
}
