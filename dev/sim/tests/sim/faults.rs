//! Any change, with a fault at every step.

use kubewright_catalog::Component;
use kubewright_model::component::settings_of;
use kubewright_model::settings::Settings;
use kubewright_planner::plan::Plan;
use kubewright_sim::Cluster;
use proptest::sample::subsequence;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fixtures::*;

const CHANGES: [&str; 6] = [
    "scheduler: {extraArgs: [{name: v, value: '2'}]}",
    "controllerManager: {extraEnvs: [{name: API_TOKEN, value: made-up-token}]}",
    "apiServer: {certSANs: [new.test], extraArgs: [{name: service-account-issuer, value: 'https://new.test'}]}",
    "etcd: {local: {extraArgs: [{name: snapshot-count, value: '5000'}]}}",
    "imageRepository: example.test/mirror",
    "clusterName: other",
];

fn running(cluster: &Cluster) -> Vec<(Component, Settings)> {
    cluster.nodes["node1"].running.iter().map(|(it, process)| (*it, settings_of(*it, &process.file))).collect()
}

/// Cuts the power before each effect in turn. The node must boot to its old state, and the command must then succeed.
fn survives_every_power_cut(before: &Cluster, plan_on: impl Fn(&Cluster) -> Plan) {
    let (plan, mut after) = (plan_on(before), before.clone());
    after.carry_out(&plan).unwrap();
    assert_lived_in(&after, "node1");
    assert!(!plan_on(&after).has_effect(), "a second run: {}", plan_on(&after).report());
    for effects in 0.. {
        let mut cluster = before.clone();
        if cluster.carry_out_until_power_cut(&plan, effects).is_ok() {
            break;
        }
        cluster.boot("node1").unwrap();
        cluster.recover("node1").unwrap();
        assert!(running(&cluster) == running(before), "cut after {effects} effects of {}", plan.report());
        // Planning takes most of the time, and neighbouring cuts leave much the same.
        if effects % 7 == 0 {
            cluster.carry_out(&plan_on(&cluster)).unwrap();
            assert!(running(&cluster) == running(&after), "run again after {effects} effects of {}", plan.report());
        }
        assert!(!cluster.has_lost_quorum && !cluster.published().contains(PASSWORD));
    }
}

#[test]
fn an_apply_survives_a_power_cut_at_any_moment() {
    let cluster = lived_in(3);
    let config = Config { cases: 6, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let property = |changes: Vec<&str>| {
        let changes = format!("kubelet: {{eventBurst: 99}}, cluster: {{{}}}", changes.join(", "));
        survives_every_power_cut(&cluster, |cluster| plan(cluster, "node1", &changes));
        Ok(())
    };
    TestRunner::new(config).run(&subsequence(CHANGES.to_vec(), 1..=4), property).unwrap();
}

#[test]
fn an_upgrade_survives_a_power_cut_at_any_moment() {
    survives_every_power_cut(&lived_in(3), |cluster| cluster.plan_upgrade("node1", Some(NEXT)).unwrap());
}

#[test]
fn a_component_that_exits_takes_the_whole_change_back_and_so_does_rollback() {
    let before = lived_in(1);
    let changes = format!("kubelet: {{eventBurst: 99}}, cluster: {{{}}}", CHANGES[..4].join(", "));
    for fatal in [Some("eventBurst"), Some("--v=2"), Some("API_TOKEN"), Some("new.test"), Some("=5000"), None] {
        let mut cluster = before.clone();
        cluster.fatal_text = fatal.map(str::to_owned);
        assert_eq!(cluster.carry_out(&plan(&before, "node1", &changes)).is_err(), fatal.is_some());
        assert_eq!(cluster.roll_back("node1").is_err(), fatal.is_some());
        assert!(running(&cluster) == running(&before), "{fatal:?}");
        assert!(!plan(&cluster, "node1", "").has_effect(), "{fatal:?}");
    }
}
