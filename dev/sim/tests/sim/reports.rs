//! What users and their scripts read. `INSTA_UPDATE=always` accepts a change that is meant.

use insta::assert_snapshot;
use kubewright_catalog::Component;

use crate::fixtures::*;

const CHANGES: &str = "kubelet: {eventBurst: 99}, init: {nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: tier=a}]}}, \
    cluster: {apiServer: {certSANs: [new.test]}, scheduler: {extraEnvs: [{name: API_TOKEN, value: made-up-token}]}}";

#[test]
fn a_plan() {
    let plan = plan(&lived_in(1), "node1", CHANGES);
    assert_snapshot!("plan", plan.report().to_string());
    assert_snapshot!("plan_json", serde_json::to_string_pretty(&plan.report()).unwrap());
}

#[test]
fn an_upgrade() {
    assert_snapshot!("upgrade", lived_in(1).plan_upgrade("node1", Some(NEXT)).unwrap().report().to_string());
}

#[test]
fn drift() {
    let mut cluster = lived_in(1);
    apply(&mut cluster, "node1", CHANGES);
    cluster.stop("node1", Component::ControllerManager).unwrap();
    let report = cluster.drift("node1").unwrap();
    assert_snapshot!("drift", report.to_string());
    assert_snapshot!("drift_json", serde_json::to_string_pretty(&report).unwrap());
}

#[test]
fn drift_with_no_api_server() {
    let mut cluster = lived_in(1);
    apply(&mut cluster, "node1", "");
    cluster.fatal_text = Some("--typo".to_owned());
    cluster.edit("node1", Component::ApiServer, |pod| add_flag(pod, "--typo=1")).unwrap_err();
    assert!(cluster.observe("node1").is_err());
    let report = kubewright_planner::drift::on_node_alone("node1", &cluster.observe_node("node1").unwrap()).unwrap();
    assert_snapshot!("drift_alone", report.to_string());
}
