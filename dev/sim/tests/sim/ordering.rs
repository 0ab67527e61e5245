//! Which step must come before which.

use kubewright_catalog::Component;
use kubewright_model::settings::pod_image;
use kubewright_planner::plan::Plan;

use crate::fixtures::*;

#[track_caller]
pub fn assert_order(plan: &Plan, wanted: &[&str]) {
    let steps: Vec<_> = plan.change.actions().map(ToString::to_string).collect();
    let places: Vec<_> = wanted.iter().map(|words| steps.iter().position(|step| step.contains(words))).collect();
    assert!(places.iter().all(Option::is_some) && places.is_sorted(), "{wanted:?} in {steps:#?}");
}

#[test]
fn files_come_before_restarts_and_what_is_stored_has_been_seen_to_work() {
    let verbose = "extraArgs: [{name: v, value: '2'}]";
    let changes =
        format!("kubelet: {{maxPods: 99}}, cluster: {{apiServer: {{certSANs: [new.test]}}, scheduler: {{{verbose}}}}}");
    let order = [
        "apiserver.crt",
        "restart the kubelet",
        "read back",
        "restart kube-apiserver",
        "restart kube-scheduler",
        "tokens are still accepted",
        "kubeadm-config",
        "rendered.json",
    ];
    assert_order(&plan(&clean(1), "node1", &changes), &order);
}

#[test]
fn etcd_never_restarts_under_its_api_server_and_is_saved_before_a_step_with_no_way_back() {
    let mut cluster = clean(1);
    let patch = apply(&mut cluster, "node1", "cluster: {etcd: {local: {imageTag: 3.5.26-0}}}");
    assert_order(&patch, &["restart etcd and kube-apiserver"]);
    assert!(patch.irreversible.is_empty());
    let minor = apply(&mut cluster, "node1", "cluster: {etcd: {local: {imageTag: 3.6.5-0}}}");
    assert_order(&minor, &["back up etcd", "restart etcd and kube-apiserver"]);
    cluster.roll_back("node1").unwrap();
    assert_eq!(pod_image(&cluster.nodes["node1"].running[&Component::Etcd].file).1, "3.6.5-0");
}

#[test]
fn an_upgrade_saves_and_renews_first_and_the_addons_wait_for_the_last_control_plane() {
    let mut cluster = clean(3);
    for (node, version) in [("node1", Some(NEXT)), ("node2", None), ("node3", None)] {
        let plan = cluster.plan_upgrade(node, version).unwrap();
        assert_order(
            &plan,
            &[
                "back up etcd",
                "apiserver.crt",
                "restart etcd and kube-apiserver",
                "kube-scheduler",
                "kubelet/config.yaml",
            ],
        );
        let moves_addons = plan.change.actions().any(|step| step.to_string() == "update DaemonSet kube-proxy");
        assert_eq!(moves_addons, node == "node3");
        cluster.carry_out(&plan).unwrap();
    }
    assert!(!cluster.has_lost_quorum);
}
