//! Which labels and affinity each kind of volume gets.

use std::time::Duration;

use kubewright_gce_standin::Cloud;
use serde_json::{Value, json};

use crate::process::{Setup, in_tree, review_of};
use crate::{REGION, ZONE, assert_says, cloud, start};

fn csi(handle: &str) -> Value {
    json!({"metadata": {"name": "pv"}, "spec": {"csi": {"driver": "pd.csi.storage.gke.io", "volumeHandle": handle}}})
}

fn labelled(mut volume: Value, labels: Value) -> Value {
    volume["metadata"]["labels"] = labels;
    volume
}

fn provisioned(mut volume: Value) -> Value {
    volume["metadata"]["annotations"] = json!({"pv.kubernetes.io/provisioned-by": "someone"});
    volume
}

fn requirement(key: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": "In", "values": values})
}

fn affinity(terms: &[&[Value]]) -> Value {
    json!({"required": {"nodeSelectorTerms": Value::from_iter(terms.iter().map(|term| json!({"matchExpressions": term})))}})
}

#[test]
fn a_disk_in_another_zone_is_labelled_under_multizone_or_regional() {
    for keys in ["multizone = true", "regional"] {
        let stored = start(keys).admit(&labelled(in_tree("far"), json!({"team": "a"}))).unwrap();
        assert_eq!(stored["metadata"]["labels"], json!({"team": "a", ZONE: "us-central1-f", REGION: "us-central1"}));
        let wanted = [requirement(ZONE, &["us-central1-f"]), requirement(REGION, &["us-central1"])];
        assert_eq!(stored["spec"]["nodeAffinity"], affinity(&[&wanted]));
    }
}

#[test]
fn without_multizone_the_refusal_says_so() {
    let labeler = start("");
    assert_eq!(labeler.zone_of(&in_tree("near")), "us-central1-a");
    let why = labeler.admit(&in_tree("far")).unwrap_err();
    assert_says(&why, &["\"far\" was found in no managed zone, and `multizone` is off", "us-central1-a"]);
}

#[test]
fn a_disk_outside_the_region_is_not_blamed_on_multizone() {
    let why = start("multizone").admit(&in_tree("abroad")).unwrap_err();
    assert_says(&why, &["no managed zone", "us-central1-f", "demo-project"]);
    assert!(!why.contains("multizone"), "{why}");
}

#[test]
fn a_regional_disk_gets_its_replica_zones_in_order() {
    let stored = start("").admit(&in_tree("mirrored")).unwrap();
    assert_eq!(stored["metadata"]["labels"][ZONE], "us-central1-b__us-central1-c");
    let wanted = [requirement(ZONE, &["us-central1-b", "us-central1-c"]), requirement(REGION, &["us-central1"])];
    assert_eq!(stored["spec"]["nodeAffinity"], affinity(&[&wanted]));
}

#[test]
fn a_csi_volume_gets_the_usual_labels_and_its_drivers_own_affinity() {
    let stored = start("").admit(&csi("projects/demo-project/regions/us-central1/disks/mirrored")).unwrap();
    assert_eq!(stored["metadata"]["labels"], json!({ZONE: "us-central1-b__us-central1-c", REGION: "us-central1"}));
    let wanted = [requirement("topology.gke.io/zone", &["us-central1-b", "us-central1-c"])];
    assert_eq!(stored["spec"]["nodeAffinity"], affinity(&[&wanted]));
}

#[test]
fn one_name_in_two_zones_needs_a_label() {
    let labeler = start("multizone");
    assert_says(&labeler.admit(&in_tree("twin")).unwrap_err(), &["us-central1-b, us-central1-e", ZONE]);
    assert_eq!(labeler.zone_of(&labelled(in_tree("twin"), json!({ZONE: "us-central1-e"}))), "us-central1-e");
}

#[test]
fn a_volume_that_names_its_place_costs_one_call() {
    let labeler = start("");
    let both = "us-central1-b__us-central1-c";
    let cases = [
        (labelled(in_tree("abroad"), json!({ZONE: "europe-west1-b"})), "europe-west1-b"),
        (labelled(in_tree("far"), json!({"failure-domain.beta.kubernetes.io/zone": "us-central1-f"})), "us-central1-f"),
        (labelled(in_tree("mirrored"), json!({ZONE: "us-central1-c__us-central1-a"})), both),
        (csi("projects/demo-project/regions/us-central1/disks/mirrored"), both),
        (csi("projects/other-project/zones/us-central1-d/disks/borrowed"), "us-central1-d"),
        (csi("projects/UNSPECIFIED/zones/us-central1-f/disks/far"), "us-central1-f"),
    ];
    for (calls_before, (volume, zone)) in cases.iter().enumerate() {
        assert_eq!((labeler.zone_of(volume).as_str(), labeler.disk_calls()), (*zone, calls_before + 1));
    }
    let why = labeler.admit(&labelled(in_tree("near"), json!({ZONE: "us-central1-b"}))).unwrap_err();
    assert_says(&why, &["not found in zone us-central1-b"]);
}

#[test]
fn zones_are_searched_at_once_when_a_handle_names_none() {
    let labeler = Setup::new(Cloud { latency: Duration::from_millis(500), page_size: 500, ..cloud() }, "multizone");
    let labeler = labeler.start().unwrap();
    assert_eq!(labeler.zone_of(&csi("projects/UNSPECIFIED/zones/UNSPECIFIED/disks/far")), "us-central1-f");
    assert_eq!(labeler.disk_calls(), 7);
    assert!(labeler.setup.cloud.most_calls_in_flight() > 1);
}

#[test]
fn a_provisioner_is_trusted_without_a_call() {
    let labeler = start("");
    let (zone, region) = ("failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region");
    let old = provisioned(labelled(in_tree("new"), json!({zone: "r-b", region: "r"})));
    let wanted = [requirement(zone, &["r-b"]), requirement(region, &["r"])];
    assert_eq!(labeler.admit(&old).unwrap()["spec"]["nodeAffinity"], affinity(&[&wanted]));
    assert_eq!(labeler.zone_of(&provisioned(csi("projects/p/zones/r-c/disks/new"))), "r-c");

    let mut regional = provisioned(csi("projects/p/regions/r/disks/new"));
    let terms = ["r-a", "r-b"].map(|zone| [requirement("topology.gke.io/zone", &[zone])]);
    regional["spec"]["nodeAffinity"] = affinity(&[&terms[0], &terms[1]]);
    let stored = labeler.admit(&regional).unwrap();
    assert_eq!((&stored["metadata"]["labels"][ZONE], &stored["spec"]), (&json!("r-a__r-b"), &regional["spec"]));
    assert_eq!(labeler.disk_calls(), 0);
}

#[test]
fn requirements_join_every_term_once() {
    let labeler = start("");
    let [a, b] = ["a", "b"].map(|pool| requirement("pool", &[pool]));
    let mut volume = in_tree("near");
    volume["spec"]["nodeAffinity"] = affinity(&[std::slice::from_ref(&a), std::slice::from_ref(&b)]);
    let stored = labeler.admit(&volume).unwrap();
    let with_zone = |own| [own, requirement(ZONE, &["us-central1-a"]), requirement(REGION, &["us-central1"])];
    assert_eq!(stored["spec"]["nodeAffinity"], affinity(&[&with_zone(a), &with_zone(b)]));
    assert_eq!(labeler.respond(&review_of(&stored), "30s"), json!({"uid": "uid-1", "allowed": true}));
}

#[test]
fn the_authors_own_zone_affinity_stands_with_a_warning() {
    let labeler = start("");
    let mut volume = in_tree("near");
    volume["spec"]["nodeAffinity"] = affinity(&[&[requirement(ZONE, &["us-central1-b"])]]);
    assert_eq!(labeler.admit(&volume).unwrap()["spec"], volume["spec"]);
    let warnings = &labeler.respond(&review_of(&volume), "30s")["warnings"];
    assert_eq!(*warnings, json!(["nodeAffinity allows zone us-central1-b, but the disk is in us-central1-a"]));
}

#[test]
fn other_volumes_and_operations_pass_untouched() {
    let labeler = start("multizone");
    let mut update = review_of(&in_tree("missing"));
    update["request"]["operation"] = "UPDATE".into();
    let volumes = [
        json!({"spec": {"nfs": {"server": "s", "path": "/"}}}),
        json!({"spec": {"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-1"}}}),
        json!("not even an object"),
        in_tree("placeholder-for-provisioning"),
        csi("projects/demo-project/zones/multi-zone/disks/model"),
    ];
    for review in volumes.iter().map(review_of).chain([update]) {
        assert_eq!(labeler.respond(&review, "30s"), json!({"uid": "uid-1", "allowed": true}), "{review}");
    }
    assert_eq!(labeler.disk_calls(), 0);
}

#[test]
fn impossible_names_never_reach_the_api() {
    let labeler = start("");
    for volume in
        [in_tree(""), in_tree(".."), in_tree("a/b"), in_tree("a?b"), labelled(in_tree("near"), json!({ZONE: "__"}))]
    {
        assert_says(&labeler.admit(&volume).unwrap_err(), &["cannot be the name"]);
    }
    assert_says(&labeler.admit(&csi("near")).unwrap_err(), &["projects/PROJECT"]);
    assert_eq!(labeler.disk_calls(), 0);
}
