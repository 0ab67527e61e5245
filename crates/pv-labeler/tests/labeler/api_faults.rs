//! An API that fails is retried where that can help, and is never taken to say "no such disk".

use kubewright_gce_standin::Fault;

use crate::process::in_tree;
use crate::{assert_says, start};

const ALWAYS: usize = usize::MAX;

#[test]
fn forbidden_is_reported_at_once_with_the_permission() {
    let labeler = start("multizone");
    labeler.setup.cloud.inject("/zones/us-central1-c/", Fault::Error(403, "forbidden"), ALWAYS);
    // "far" is found in another zone, but the silent one might hold its twin.
    let why = labeler.admit(&in_tree("far")).unwrap_err();
    assert_says(&why, &["could not be looked up in zone us-central1-c", "403", "compute.disks.get"]);
    assert_eq!(labeler.setup.cloud.requests("/zones/us-central1-c/").len(), 1);
}

#[test]
fn a_failed_regional_call_does_not_fall_through() {
    let labeler = start("");
    labeler.setup.cloud.inject("/regions/", Fault::Error(403, "forbidden"), ALWAYS);
    assert_says(&labeler.admit(&in_tree("near")).unwrap_err(), &["could not be looked up in region us-central1"]);
}

#[test]
fn rate_limits_and_server_errors_are_retried() {
    let labeler = start("");
    let faults =
        [(429, "rateLimitExceeded"), (403, "userRateLimitExceeded"), (500, "backendError"), (503, "backendError")];
    for (status, reason) in faults {
        labeler.setup.cloud.inject("/zones/", Fault::Error(status, reason), 1);
    }
    assert_eq!(labeler.zone_of(&in_tree("near")), "us-central1-a");
    assert_eq!(labeler.setup.cloud.requests("/zones/").len(), faults.len() + 1);
}

#[test]
fn retries_end_before_the_deadline_with_the_last_error() {
    let labeler = start("");
    labeler.setup.cloud.inject("/zones/", Fault::Error(429, "rateLimitExceeded"), ALWAYS);
    assert_says(&labeler.admit_within("4s", &in_tree("near")).unwrap_err(), &["429", "deadline"]);
}

#[test]
fn retry_after_is_obeyed() {
    let labeler = start("");
    labeler.setup.cloud.inject("/zones/", Fault::RetryAfter(3600), 1);
    assert_says(&labeler.admit(&in_tree("near")).unwrap_err(), &["429", "after attempt 1"]);
}

#[test]
fn a_hung_api_is_named_and_holds_up_only_what_needs_it() {
    let labeler = start("multizone");
    labeler.setup.cloud.inject("/zones/us-central1-d/", Fault::Hang, ALWAYS);
    assert_eq!(labeler.zone_of(&in_tree("mirrored")), "us-central1-b__us-central1-c");
    let why = labeler.admit_within("2s", &in_tree("far")).unwrap_err();
    assert_says(&why, &["could not be looked up", "did not answer before the deadline"]);
}

#[test]
fn replies_that_are_not_about_the_disk_are_errors() {
    let labeler = start("");
    let cases = [
        (404, "<!DOCTYPE html>".to_owned(), "`api-endpoint`"),
        (200, "hello".to_owned(), "not the expected JSON"),
        (200, "{}".to_owned(), "without a zone"),
        (200, " ".repeat(5 << 20), "limit of 4 MiB"),
    ];
    for (status, body, cause) in cases {
        labeler.setup.cloud.inject("/zones/", Fault::Page(status, body), 1);
        assert_says(&labeler.admit(&in_tree("near")).unwrap_err(), &["could not be looked up", cause]);
    }
    assert_says(&start("project-id = typo").admit(&in_tree("near")).unwrap_err(), &["404", "`project-id`"]);
}

#[test]
fn a_token_is_kept_until_it_is_refused() {
    let labeler = start("multizone");
    let tokens_fetched = || labeler.setup.cloud.requests("default/token").len();
    assert_eq!((labeler.zone_of(&in_tree("far")).as_str(), tokens_fetched()), ("us-central1-f", 1));
    labeler.setup.cloud.revoke_tokens();
    assert_eq!((labeler.zone_of(&in_tree("far")).as_str(), tokens_fetched()), ("us-central1-f", 2));
}
