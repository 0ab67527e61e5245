//! `apply` with an Inventory, killed at every call, and on many hosts.

use kubewright_fleet::MOST_CONNECTIONS;
use kubewright_sim::{Estate, Stock};

use crate::fixtures::*;

#[test]
fn an_apply_that_is_killed_at_any_call_ends_the_same_when_run_again() {
    let estate = Estate::default();
    for (hosts, version, max_pods) in [(4, "v1.32.3", 110), (5, "v1.32.3", 77), (6, "v1.34.3", 88)] {
        let (wanted, before, began) =
            (Estate::file(hosts, version, max_pods).unwrap(), estate.copy(), estate.traffic().calls);
        estate.apply(&wanted, None).unwrap();
        let calls = estate.traffic().calls - began;
        assert!(!estate.plan(&wanted).unwrap().changes);
        for call in 1..=calls {
            let cut = before.copy();
            drop(cut.apply(&wanted, Some(call)));
            cut.apply(&wanted, None).unwrap_or_else(|error| panic!("{version} after {call}: {error:#}"));
            assert_eq!(cut.outcome(), estate.outcome(), "{version} after {call}");
        }
        estate.cordon("host3");
    }
    assert_eq!(estate.outcome().matches("\"unschedulable\": Bool(true)").count(), 1);
}

#[test]
fn a_plan_changes_nothing_and_shows_like_hosts_once() {
    let estate = Estate::default();
    estate.apply(&Estate::file(60, "v1.33.4", 110).unwrap(), None).unwrap();
    let before = estate.outcome();
    let plan = estate.plan(&Estate::file(50, "v1.34.3", 77).unwrap()).unwrap();
    assert_eq!(estate.outcome(), before);
    assert_eq!(Vec::from_iter(plan.stages.iter().map(|stage| stage.groups.len())), [1, 1, 1], "{plan}");
    assert!(plan.notes.iter().any(|note| note.contains("not in the Inventory") && note.contains("host50")), "{plan}");
    let behind = estate.plan(&Estate::file(60, "v1.32.3", 110).unwrap()).unwrap();
    assert!(behind.require_safe().is_err_and(|error| error.to_string().contains("is behind the cluster")));
}

#[test]
fn ten_times_the_hosts_cost_ten_times_the_traffic_and_no_more_connections() {
    let [few, many] = [100, 1000].map(|hosts| Estate::whole_life(hosts).unwrap());
    assert!(many.calls <= few.calls * 11 && many.bytes <= few.bytes * 11, "{few:?} {many:?}");
    assert!(many.most_connections <= MOST_CONNECTIONS + 3, "{many:?}");
}

#[test]
fn no_object_grows_with_the_number_of_workers() {
    let largest = |workers| {
        let (files, patches) = ([(KUBELET_PATCH, "maxPods: 200")], Some("/etc/kubernetes/patches"));
        let mut cluster =
            Stock { config: &file(""), control_planes: 1, workers, files: &files, patches }.build().unwrap();
        let text = file("kubelet: {eventBurst: 77}");
        let desired = cluster.desired("node1", &text, &ignoring("")).unwrap();
        cluster.roll_out(&desired, &text, None).end.unwrap();
        let state = cluster.object_mut("ConfigMap", "kubewright-state").unwrap().to_string();
        [state.len(), cluster.object_mut("Node", "node2").unwrap().to_string().len()]
    };
    assert_eq!(largest(1), largest(12));
}
