//! Health, metrics, limits, certificate reload and shutdown.

use std::{fs, thread};

use kubewright_gce_standin::Fault;
use rustix::process::{Pid, Signal, kill_process};

use crate::process::{Labeler, Setup, in_tree, write_certificate};
use crate::{assert_says, client, cloud, start};

fn get(labeler: &Labeler, path: &str) -> (u16, String) {
    let response = client(&labeler.setup.ca).get(format!("{}{path}", labeler.url)).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

fn terminate(labeler: &Labeler) {
    kill_process(Pid::from_child(&labeler.child), Signal::TERM).unwrap();
}

#[test]
fn metrics_count_what_happened() {
    let labeler = start("");
    assert!(labeler.admit(&in_tree("near")).is_ok() && labeler.admit(&in_tree("far")).is_err());
    let lines = [
        "pv_labeler_reviews_total{outcome=\"labelled\"} 1",
        "pv_labeler_reviews_total{outcome=\"refused\"} 1",
        "pv_labeler_compute_calls_total{code=\"404\"} 3",
        "pv_labeler_review_duration_seconds_count 2",
        "pv_labeler_managed_zones 1",
    ];
    assert_says(&get(&labeler, "/metrics").1, &lines);
}

#[test]
fn bad_bodies_are_rejected() {
    let labeler = start("");
    let post =
        |body: String| client(&labeler.setup.ca).post(format!("{}/mutate", labeler.url)).body(body).send().unwrap();
    assert_eq!(post(" ".repeat((4 << 20) + 1)).status(), 413);
    for body in ["".into(), "{}".into(), format!(r#"{{"request": {{"object": {}"#, "[".repeat(100_000))] {
        assert_eq!(post(body).status(), 400);
    }
    assert_eq!(get(&labeler, "/healthz").0, 200);
}

#[test]
fn a_new_certificate_is_served_and_a_broken_one_is_not() {
    let mut labeler = start("");
    fs::write(labeler.setup.folder.path().join("tls.key"), "half written").unwrap();
    labeler.wait_for_log("keeping the old serving certificate");
    assert_eq!(get(&labeler, "/healthz").0, 200);

    labeler.setup.ca = write_certificate(labeler.setup.folder.path());
    labeler.wait_for_log("loaded a new serving certificate");
    assert_eq!(get(&labeler, "/healthz").0, 200);
}

#[test]
fn sigterm_lets_a_review_finish() {
    let mut labeler = start("");
    labeler.setup.cloud.inject("/zones/", Fault::RetryAfter(1), 1);
    thread::scope(|scope| {
        let review = scope.spawn(|| labeler.zone_of(&in_tree("near")));
        while labeler.disk_calls() == 0 && !review.is_finished() {
            thread::sleep(std::time::Duration::from_millis(5));
        }
        terminate(&labeler);
        assert_eq!(review.join().unwrap(), "us-central1-a");
    });
    assert!(labeler.child.wait().unwrap().success());
}

#[test]
fn during_the_shutdown_delay_it_is_unready_but_answers() {
    let mut setup = Setup::new(cloud(), "");
    setup.command.arg("--shutdown-delay=600");
    let mut labeler = setup.start().unwrap();
    assert_eq!(get(&labeler, "/readyz").0, 200);
    terminate(&labeler);
    labeler.wait_for_log("stopping");
    assert_eq!(get(&labeler, "/readyz").0, 503);
    assert_eq!(labeler.zone_of(&in_tree("near")), "us-central1-a");
}
