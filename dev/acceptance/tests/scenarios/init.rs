//! `init` at every release, on other networks and with other etcds, and when things go wrong.

use kubewright_acceptance::*;

#[test]
#[ignore = "needs root"]
fn the_control_plane_of_each_older_release_is_healthy() -> Result<()> {
    [Release::V1_30, Release::V1_31, Release::V1_32].into_iter().try_for_each(|release| {
        on_nodes(1, release, |cluster| {
            let node = cluster.node(1);
            Tool::Kubewright.init(node, &Config::new(release).without("cluster.kubernetesVersion"), "")?;
            node.wait_for_control_plane()?;
            let object = node.get("node node1")?;
            assert_eq!(object["status"]["nodeInfo"]["kubeletVersion"], release.tag());
            assert!(object["metadata"]["annotations"]["kubeadm.alpha.kubernetes.io/cri-socket"].is_string());
            Ok(())
        })
    })
}

#[test]
#[ignore = "needs root"]
fn a_dual_stack_cluster_with_ecdsa_keys_serves() -> Result<()> {
    on_nodes(1, Release::V1_33, |cluster| {
        let node = cluster.node(1);
        let config = Config::new(Release::V1_33).dual_stack().set("cluster.encryptionAlgorithm", "ECDSA-P256");
        Tool::Kubewright.init(node, &config, "")?;
        node.wait_until_ready()?;
        node.serve_http("web", node.name())?;
        assert_eq!(node.get("node node1")?["spec"]["podCIDRs"].as_array().map(Vec::len), Some(2));
        assert!(node.read("/etc/kubernetes/pki/apiserver.key")?.contains("EC PRIVATE KEY"));
        node.make_coredns_ready()
    })
}

#[test]
#[ignore = "needs root"]
fn an_ipv6_cluster_waits_for_its_external_etcd() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let config = Config::new(Release::NEWEST)
            .without("cluster.controlPlaneEndpoint")
            .set("init.localAPIEndpoint.advertiseAddress", "2001:db8::11")
            .arg("init.nodeRegistration.kubeletExtraArgs", "node-ip", "2001:db8::11")
            .set("cluster.networking", json!({"podSubnet": "2001:db8:1::/56", "serviceSubnet": "2001:db8:2::/112"}))
            .set("cluster.etcd", json!({"external": {"endpoints": ["http://127.0.0.1:2379"]}}));
        let refused = Tool::Kubewright.try_init(node, &config, "")?;
        assert!(refused.mentions("[ERROR ExternalEtcdVersion]"), "{refused}");

        // etcd starts only once the API server has died for lack of it.
        let has_died = "grep -qs 'Error creating leases' /var/log/pods/*apiserver*/*/*.log";
        node.spawn(
            &format!("until {has_died}; do sleep 1; done; exec etcd --data-dir /var/lib/etcd"),
            "/root/etcd.log",
        )?;
        let output = Tool::Kubewright.try_init(node, &config, "--ignore-preflight-errors=ExternalEtcdVersion")?;
        assert!(output.succeeded() && output.mentions("the wait goes on"), "{output}");
        assert!(output.mentions("join [2001:db8::11]:6443 "), "{output}");
        node.wait_until_ready()?;
        assert_eq!(node.get("service kubernetes")?["spec"]["clusterIP"], "2001:db8:2::1");

        Tool::Kubewright.run(node, "reset --force")?.ok()?;
        assert!(node.exists("/var/lib/etcd/member")?, "reset took the data of an external etcd");
        Ok(())
    })
}

#[test]
#[ignore = "needs root"]
fn each_kind_of_failure_is_explained_and_init_goes_on_from_it() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let good = Config::new(Release::NEWEST);
        let explains = |config: Config, flags: &str, words: &[&str]| -> Result<()> {
            let output = Tool::Kubewright.try_init(node, &config, flags)?;
            assert!(output.code == 1 && words.iter().all(|word| output.mentions(word)), "{words:?}: {output}");
            assert!(!output.mentions("gave up"), "{output}");
            Ok(())
        };
        let unchecked = "--ignore-preflight-errors=all";
        let traced = "this is what it complains of";
        let absent_image = good.clone().set("cluster.etcd.local.imageTag", "3.5.99-0");
        explains(
            absent_image.set("cluster.etcd.local.imageRepository", "127.0.0.1:9"),
            "",
            &["[ERROR ImagePull]", "3.5.99-0"],
        )?;
        assert_eq!(node.files("/etc/kubernetes")?, [""; 0]);
        let kubelet_flag = good.clone().arg("init.nodeRegistration.kubeletExtraArgs", "no-such", "1");
        explains(kubelet_flag, unchecked, &["kubelet exited", "unknown flag: --no-such", traced])?;
        let etcd_flag = good.clone().arg("cluster.etcd.local.extraArgs", "no-such", "1");
        explains(etcd_flag, unchecked, &["etcd exited", "not defined: -no-such", traced])?;
        let scheduler_flag = good.clone().arg("cluster.scheduler.extraArgs", "feature-gates", "Imaginary=true");
        explains(scheduler_flag, unchecked, &["kube-scheduler exited", "Imaginary", traced])?;

        Tool::Kubewright.init(node, &good.set("cluster.apiServer.certSANs", json!(["late.example"])), "")?;
        node.sh("kubectl --tls-server-name late.example get --raw /readyz")?;
        node.wait_until_ready()
    })
}

#[test]
#[ignore = "needs root"]
fn init_survives_being_killed_in_each_stretch() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let config = Config::new(Release::NEWEST);
        node.write(CONFIG, config.to_yaml()?)?;
        let mut key = None;
        for line in ["front-proxy-ca", "scheduler.conf", "kubelet-check", "upload-config"] {
            node.sh(&format!(
                "kubewright init --config {CONFIG} >/root/init.log 2>&1 &
                until grep -q {line} /root/init.log; do kill -0 $! || {{ cat /root/init.log >&2; exit 1; }}; sleep 0.01; done
                kill -KILL $!; ! wait $!"
            ))?;
            let now = node.read("/etc/kubernetes/pki/ca.key")?;
            assert_eq!(*key.get_or_insert(now.clone()), now);
        }
        node.sh("kubectl --kubeconfig /etc/kubernetes/super-admin.conf create namespace early")?;
        Tool::Kubewright.init(node, &config, "")?;
        node.get("namespace early")?;
        node.wait_until_ready()
    })
}

#[test]
#[ignore = "needs root"]
fn reset_clears_a_stock_node_for_a_new_init() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let config = Config::new(Release::NEWEST);
        Tool::Stock.init(node, &config, "")?;
        node.write("/var/lib/etcd/snapshot.db", "mine")?;
        let before = node.files("/etc/kubernetes")?;
        let preview = Tool::Kubewright.run(node, "reset --dry-run")?.ok()?;
        assert!(preview.contains("/etc/kubernetes/pki/ca.key"), "{preview}");
        assert_eq!(node.files("/etc/kubernetes")?, before);
        Tool::Kubewright.run(node, "reset --force")?.ok()?;
        assert_eq!(node.files("/etc/kubernetes")?, [""; 0]);
        assert_eq!(node.files("/var/lib/etcd")?, ["/var/lib/etcd/snapshot.db"]);
        Tool::Kubewright.init(node, &config, "--ignore-preflight-errors=DirAvailable--var-lib-etcd")?;
        node.wait_until_ready()
    })
}
