//! What a running cluster cannot take.

use kubewright_catalog::{Component, Version};
use kubewright_planner::desired::{Scope, Terms};
use kubewright_render::paths;
use serde_json::json;

use crate::fixtures::*;

const JOIN: &str = "discovery: {file: {kubeConfigPath: /etc/kubernetes/kubelet.conf}}";

fn kubelet_flag(name: &str, value: &str) -> String {
    format!("init: {{nodeRegistration: {{kubeletExtraArgs: [{{name: {name}, value: '{value}'}}]}}}}")
}

#[test]
fn no_option_lets_these_through() {
    let cluster = clean(3);
    let etcd_tag = |tag| format!("cluster: {{etcd: {{local: {{imageTag: {tag}}}}}}}");
    for (changes, words) in [
        ("cluster: {kubernetesVersion: v1.34.3}", "that is the job of `kubewright upgrade`"),
        ("cluster: {kubernetesVersion: v1.33.1}", "kubernetesVersion is behind the cluster"),
        ("cluster: {networking: {serviceSubnet: 10.97.0.0/16}}", "networking.serviceSubnet cannot change"),
        ("cluster: {networking: {dnsDomain: other.test}}", "networking.dnsDomain cannot change"),
        ("cluster: {networking: {podSubnet: 10.245.0.0/16}}", "must go on holding 10.244.1.0/24"),
        ("cluster: {controlPlaneEndpoint: 'other.test:6443'}", "controlPlaneEndpoint cannot change"),
        ("cluster: {certificatesDir: /srv/pki}", "certificatesDir cannot change"),
        ("cluster: {encryptionAlgorithm: RSA-4096}", "needs a new CA"),
        ("cluster: {caCertificateValidityPeriod: 99999h}", "needs a new CA"),
        ("cluster: {etcd: {external: {endpoints: ['http://192.0.2.9:2379']}}}", "between local and external"),
        ("cluster: {etcd: {local: {dataDir: /srv/etcd}}}", "--data-dir cannot change"),
        (&etcd_tag("3.4.13-0"), "etcd cannot go from"),
        (&flag("etcd", "name", "other"), "--name cannot change"),
        (&flag("apiServer", "etcd-prefix", "/other"), "--etcd-prefix cannot change"),
        (&flag("apiServer", "service-cluster-ip-range", "10.97.0.0/16"), "Services keep their addresses"),
        (
            &flag("apiServer", "client-ca-file", "/etc/kubernetes/pki/etcd/ca.crt"),
            "must go on holding the cluster's CA",
        ),
        ("kubelet: {cgroupDriver: cgroupfs}", "cgroupDriver cannot change"),
        ("kubelet: {staticPodPath: /srv/pods}", "staticPodPath cannot change"),
        (&kubelet_flag("root-dir", "/srv/kubelet"), "--root-dir cannot change"),
        (&kubelet_flag("hostname-override", "other"), "--hostname-override cannot change"),
        ("init: {nodeRegistration: {name: other}}", "a name or address that no node has"),
        ("init: {nodeRegistration: {criSocket: 'unix:///run/crio/crio.sock'}}", "criSocket cannot change"),
        ("init: {localAPIEndpoint: {bindPort: 8443}}", "localAPIEndpoint cannot change"),
    ] {
        assert_refused(&plan_with(&cluster, "node1", changes, &ignoring("all")), words);
    }
}

#[test]
fn what_cuts_off_running_pods_needs_its_own_name() {
    let cluster = clean(3);
    for (changes, words) in [
        ("kubelet: {serverTLSBootstrap: true}", "until its certificate request is approved"),
        ("kubelet: {maxPods: 3}", "it has 4 of them, and room for 3"),
        ("kubelet: {systemReserved: {cpu: 1900m}}", "more cpu than would be left"),
        ("kubelet: {clusterDomain: other.test}", "clusterDomain cannot change"),
        ("kubelet: {podLogsDir: /srv/logs}", "podLogsDir cannot change"),
        ("kubelet: {topologyManagerPolicy: restricted}", "topologyManagerPolicy cannot change"),
        (&flag("apiServer", "allow-privileged", "false"), "could start no new Pod"),
        (&flag("apiServer", "requestheader-allowed-names", "other"), "leaves out its own proxy client"),
        (&flag("apiServer", "tls-cert-file", "/etc/kubernetes/pki/etcd/server.crt"), "not signed by the cluster's CA"),
        (&flag("scheduler", "leader-elect", "false"), "would place the same Pods"),
        (&flag("etcd", "force-new-cluster", "true"), "drops all other members"),
    ] {
        assert_refused(&plan_with(&cluster, "node1", changes, &ignoring("all")), words);
        let flags = Terms { ignored: vec!["all".into(), "cuts-off-running".into()], ..Terms::of_apply() };
        let accepted = plan_with(&cluster, "node1", changes, &flags);
        assert!(accepted.refusals.is_empty() && accepted.warnings.iter().any(|it| it.contains(words)), "{changes}");
    }
    assert!(plan(&clean(1), "node1", &flag("scheduler", "leader-elect", "false")).refusals.is_empty());
}

#[test]
fn a_setting_that_would_lose_names_the_winner() {
    let mut cluster = lived_in(1);
    assert_refused(
        &plan(&cluster, "node1", "kubelet: {maxPods: 30}"),
        &format!("the patch {KUBELET_PATCH} makes it 200"),
    );
    cluster.write("node1", paths::KUBELET_FLAGS, "KUBELET_KUBEADM_ARGS=\"--event-qps=7\"\n").unwrap();
    cluster.boot("node1").unwrap();
    let overridden = "kubelet: {eventRecordQPS: 9}";
    assert_refused(&plan(&cluster, "node1", overridden), "the kubelet's flag --event-qps");
    assert!(plan_with(&cluster, "node1", overridden, &ignoring("setting-overridden")).refusals.is_empty());
}

#[test]
fn a_node_has_its_own_settings_only_where_the_cluster_allows() {
    let (cluster, this_node) = (clean(3), Terms { scope: Scope::ThisNode, ..Terms::of_apply() });
    let audiences = flag("apiServer", "api-audiences", "other");
    assert_refused(&plan_with(&cluster, "node2", &audiences, &this_node), "no node can have its own");
    let taints = format!("join: {{{JOIN}, nodeRegistration: {{taints: [{{key: a, effect: NoSchedule}}]}}}}");
    assert_refused(&plan(&cluster, "node4", &taints), "`kubectl taint node node4 a:NoSchedule`");
}

#[test]
fn etcd_restarts_only_while_its_quorum_can_spare_the_member() {
    let (mut cluster, changes) = (clean(3), flag("etcd", "snapshot-count", "5000"));
    assert!(plan(&cluster, "node1", &changes).refusals.is_empty());
    cluster.stop("node3", Component::Etcd).unwrap();
    assert_refused(&plan(&cluster, "node1", &changes), "because node3 is down");
    assert!(plan(&cluster, "node3", &changes).refusals.is_empty(), "a member that is down costs nothing");
}

#[test]
fn etcd_takes_its_next_minor_release_only_from_a_late_patch() {
    let mut cluster = clean(3);
    let tagged = |tag| format!("cluster: {{etcd: {{local: {{imageTag: {tag}}}}}}}");
    for node in ["node1", "node2", "node3"] {
        assert_refused(&plan(&cluster, "node1", &tagged("3.6.5-0")), &format!("{node} runs v3.5.21"));
        apply(&mut cluster, node, &tagged("3.5.26-0"));
    }
    assert!(plan(&cluster, "node1", &tagged("3.6.5-0")).refusals.is_empty());
}

#[test]
fn the_nodes_own_files_can_stand_in_the_way() {
    let mut cluster = clean(1);
    let manifest = cluster.nodes["node1"].disk.text(&paths::manifest("kube-scheduler"));
    cluster.write("node1", "/etc/kubernetes/manifests/scheduler.bak", &manifest).unwrap();
    assert_refused(&plan(&cluster, "node1", &flag("scheduler", "v", "2")), "is a second manifest of kube-scheduler");

    let other = clean(1).nodes["node1"].disk.text("/etc/kubernetes/pki/ca.crt");
    cluster.write("node1", "/etc/kubernetes/pki/ca.crt", &other).unwrap();
    assert_refused(&plan_with(&cluster, "node1", "", &ignoring("all")), "have `kubewright rotate ca` replace it");
}

#[test]
fn an_upgrade_minds_skew_and_what_holds_it_back() {
    let mut cluster = clean(3);
    let refusal =
        |cluster: &kubewright_sim::Cluster, to| cluster.plan_upgrade("node1", Some(to)).unwrap_err().to_string();
    assert!(refusal(&cluster, Version::new(1, 35, 0)).contains("go to 1.34 first"));
    assert!(refusal(&cluster, Version::new(1, 32, 3)).contains("downgrade it first"));

    let mut pinned = cluster.clone();
    let patch =
        json!({"spec": {"containers": [{"name": "kube-scheduler", "image": "example.test/scheduler:v1.33.4"}]}});
    pinned.write("node1", "/srv/own/kube-scheduler.json", &patch.to_string()).unwrap();
    apply(&mut pinned, "node1", "init: {patches: {directory: /srv/own}}");
    assert_refused(&pinned.plan_upgrade("node1", Some(NEXT)).unwrap(), "holds kube-scheduler at v1.33.4");

    cluster.carry_out(&cluster.plan_upgrade("node1", Some(NEXT)).unwrap()).unwrap();
    assert_refused(
        &plan(&cluster, "node2", "cluster: {kubernetesVersion: v1.34.3}"),
        "run `kubewright upgrade node` first",
    );
}

#[test]
fn an_external_ca_must_sign_a_new_name_first() {
    let mut cluster = clean(1);
    cluster.remove("node1", "/etc/kubernetes/pki/ca.key").unwrap();
    assert_refused(&plan(&cluster, "node1", "cluster: {apiServer: {certSANs: [new.test]}}"), "[needs-signing]");
}

#[test]
fn a_coredns_that_could_not_start_is_not_put_in() {
    let mut cluster = clean(1);
    let corefile = &mut cluster.object_mut("ConfigMap", "coredns").unwrap()["data"]["Corefile"];
    *corefile = corefile.as_str().unwrap().replace("    loop\n", "    loop\n    proxy . 192.0.2.1\n").into();
    assert_refused(&plan(&cluster, "node1", "cluster: {dns: {imageTag: v1.12.1}}"), "[addon-would-fail]");
}

#[test]
fn an_upgrade_is_undone_only_in_the_reverse_order_and_under_no_newer_kubelet() {
    let mut cluster = clean(3);
    let changes = [("node1", Some(NEXT)), ("node2", None), ("node3", None)].map(|(node, version)| {
        let plan = cluster.plan_upgrade(node, version).unwrap();
        cluster.carry_out(&plan).unwrap();
        plan
    });
    let objections = |number: usize, kubelet| {
        let plan = &changes[number - 1];
        let (seen, probes) = (cluster.observe(&plan.node).unwrap(), cluster.probes(&plan.node));
        kubewright_planner::upgrade::objections_to_undoing(&plan.change, Some((&seen, &probes)), kubelet).join("\n")
    };
    assert!(objections(1, None).contains("roll those back first"));
    assert!(objections(2, None).contains("kube-proxy is at v1.34.3"));
    assert!(objections(3, Some(NEXT)).contains("downgrade it first"));
    assert_eq!(objections(3, None), "");
}
