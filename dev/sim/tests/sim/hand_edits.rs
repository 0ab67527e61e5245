//! A change touches only what it concerns.

use kubewright_catalog::Component;
use kubewright_model::settings::pod_image;
use kubewright_planner::desired::Terms;

use crate::fixtures::*;

const CONTROL_PLANES: [&str; 3] = ["node1", "node2", "node3"];

#[test]
fn one_scheduler_flag_restarts_only_the_schedulers() {
    let mut cluster = lived_in(3);
    for node in CONTROL_PLANES {
        apply(&mut cluster, node, &flag("scheduler", "v", "2"));
        assert_lived_in(&cluster, node);
        assert_eq!(running_flag(&cluster, node, Component::Scheduler, "v"), Some("2"));
    }
    assert!(!apply(&mut cluster, "node4", &flag("scheduler", "v", "2")).has_effect());
    assert_eq!(cluster.starts, CONTROL_PLANES.map(|node| format!("kube-scheduler on {node}")));
}

#[test]
fn an_upgrade_keeps_every_edit() {
    let mut cluster = lived_in(3);
    for (node, version) in CONTROL_PLANES.into_iter().zip([Some(NEXT), None, None]) {
        cluster.carry_out(&cluster.plan_upgrade(node, version).unwrap()).unwrap();
        assert_lived_in(&cluster, node);
        assert_eq!(pod_image(&cluster.nodes[node].running[&Component::ApiServer].file).1, "v1.34.3");
    }
    cluster.carry_out(&cluster.plan_upgrade("node4", None).unwrap()).unwrap();
    assert_eq!(cluster.nodes["node4"].running[&Component::Kubelet].file["maxPods"], 200);
}

#[test]
fn an_edit_goes_when_the_config_changes_that_setting_or_when_asked() {
    let mut cluster = lived_in(1);
    let changes = flag("scheduler", "kube-api-qps", "88");
    let overruled = apply(&mut cluster, "node1", &changes);
    assert!(overruled.warnings.iter().any(|it| it.contains("--kube-api-qps: 77 -> 88")), "{:?}", overruled.warnings);
    assert!(!cluster.drift("node1").unwrap().is_clean());

    let dropping = plan_with(&cluster, "node1", &changes, &Terms { drop_hand_edits: true, ..Terms::of_apply() });
    cluster.carry_out(&dropping).unwrap();
    let drift = cluster.drift("node1").unwrap();
    assert!(drift.is_clean(), "{drift}");
    assert_eq!(cluster.nodes["node1"].running[&Component::Kubelet].file["maxPods"], 200, "a patch is no hand edit");
}

#[test]
fn a_node_that_lags_is_not_taken_for_an_edited_one() {
    let mut cluster = clean(3);
    for value in ["2", "3"] {
        apply(&mut cluster, "node1", &flag("scheduler", "v", value));
    }
    let follows = apply(&mut cluster, "node2", &flag("scheduler", "v", "3"));
    assert!(follows.hand_edits.is_empty() && follows.warnings.is_empty(), "{}", follows.report());
    assert_eq!(running_flag(&cluster, "node2", Component::Scheduler, "v"), Some("3"));
}

#[test]
fn an_edited_patch_is_drift_until_it_is_applied() {
    let mut cluster = lived_in(1);
    apply(&mut cluster, "node1", "");
    cluster.write("node1", KUBELET_PATCH, "maxPods: 150").unwrap();
    let is_drift = |cluster: &kubewright_sim::Cluster| {
        cluster.drift("node1").unwrap().drift.iter().any(|it| it.place == KUBELET_PATCH)
    };
    assert!(is_drift(&cluster));
    apply(&mut cluster, "node1", "");
    assert_eq!(cluster.nodes["node1"].running[&Component::Kubelet].file["maxPods"], 150);
    assert!(!is_drift(&cluster));
}

#[test]
fn an_edit_that_the_next_release_would_die_of_stops_the_upgrade() {
    let mut cluster = clean(1);
    cluster
        .edit("node1", Component::Scheduler, |pod| add_flag(pod, "--feature-gates=DevicePluginCDIDevices=true"))
        .unwrap();
    assert!(plan(&cluster, "node1", &flag("scheduler", "v", "2")).refusals.is_empty());
    assert_refused(&cluster.plan_upgrade("node1", Some(NEXT)).unwrap(), "DevicePluginCDIDevices");
}

#[test]
fn control_planes_on_different_content_of_a_file_are_drift() {
    let mut cluster = lived_in(3);
    cluster.write("node2", POLICY, &policy("None")).unwrap();
    apply(&mut cluster, "node1", "");
    assert_eq!(apply(&mut cluster, "node2", "").disagreeing, [format!("node1 runs on other content of {POLICY}")]);
    assert!(cluster.drift("node1").unwrap().drift.iter().any(|it| it.node == "node2" && it.place == POLICY));
}
