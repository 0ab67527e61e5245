//! What gce.conf and the environment decide, and what is said at start.

use std::fs;

use kubewright_gce_standin::{Fault, TOKEN_BODY};
use serde_json::json;

use crate::process::{Setup, in_tree};
use crate::{assert_says, cloud, start};

#[test]
fn it_names_its_zones_from_every_page() {
    let labeler = start("multizone = yes");
    let zones = ["a", "b", "c", "d", "e", "f"].map(|letter| format!("us-central1-{letter}")).join(", ");
    assert_says(&labeler.start_log, &[&format!("managing zones {zones} of project demo-project (`multizone` is on)")]);
    assert_eq!(labeler.setup.cloud.requests("pageToken=").len(), 2);
}

#[test]
fn it_warns_of_a_dropped_key() {
    let log = &start("multi-zone = true").start_log;
    assert_says(log, &["gce.conf:3: unknown key `multi-zone`", "`multizone`?", "zones us-central1-a of", "is off"]);
}

#[test]
fn the_file_beats_the_metadata_server() {
    let keys =
        "project-id = other-project\nlocal-zone = us-central1-d\napi-endpoint = http://STANDIN/compute/v1/projects/";
    let labeler = start(keys);
    assert!(labeler.setup.cloud.requests("computeMetadata").is_empty());
    assert_eq!(labeler.zone_of(&in_tree("borrowed")), "us-central1-d");
}

#[test]
fn token_url_trades_the_machines_token() {
    let labeler = start(&format!("token-url = http://STANDIN/token\ntoken-body = {TOKEN_BODY:?}"));
    assert_eq!(labeler.zone_of(&in_tree("near")), "us-central1-a");
    assert_eq!(labeler.setup.cloud.requests("/token").iter().filter(|path| *path == "/token").count(), 1);

    let why = start("token-url = http://STANDIN/token\ntoken-body = hunter2").admit(&in_tree("near")).unwrap_err();
    assert!(why.contains("`token-url` server answered 403") && !why.contains("hunter2"), "{why}");
}

#[test]
fn default_credentials_come_from_their_file_or_the_metadata_server() {
    for keys in ["token-url = nil", ""] {
        let mut setup = Setup::new(cloud(), keys);
        let credentials = json!({
            "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
            "token_uri": format!("http://{}/oauth2/token", setup.cloud.address()),
        });
        fs::write(setup.folder.path().join("key.json"), credentials.to_string()).unwrap();
        setup.command.env("GOOGLE_APPLICATION_CREDENTIALS", "key.json");
        let labeler = setup.start().unwrap();
        assert_eq!(labeler.zone_of(&in_tree("near")), "us-central1-a");
        assert_eq!(labeler.setup.cloud.requests("/token"), ["/oauth2/token"]);
    }
    let labeler = start("token-url = nil");
    assert_eq!(labeler.zone_of(&in_tree("near")), "us-central1-a");
    assert_says(&labeler.start_log, &["application default credentials"]);
}

#[test]
fn it_refuses_to_start_on_settings_that_cannot_work() {
    for (keys, cause) in [
        ("local_zone = x", "line 3"),
        ("multizone = maybe", "`multizone` takes"),
        ("local-zone = nowhere", "`local-zone`"),
        ("local-zone = mars-north1-a\nmultizone", "no zone in mars-north1"),
        ("project-id = typo\nmultizone", "404"),
        ("api-endpoint = compute", "`api-endpoint`"),
    ] {
        assert_says(&Setup::new(cloud(), keys).start().err().unwrap(), &[cause]);
    }
    let setup = Setup::new(cloud(), "multizone");
    setup.cloud.inject("/zones", Fault::Error(403, "forbidden"), 1);
    assert_says(&setup.start().err().unwrap(), &["compute.zones.list"]);
}

#[test]
fn a_fifo_does_not_hang_it() {
    let setup = Setup::new(cloud(), "");
    let path = setup.folder.path().join("gce.conf");
    fs::remove_file(&path).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
    assert_says(&setup.start().err().unwrap(), &["not a regular file"]);
}
