//! The printed deployment. A real cluster applies it in the acceptance tests.

use std::fs;
use std::process::{Command, Output};

use base64::prelude::{BASE64_STANDARD, Engine};
use kubewright_pki::Certificate;
use tempfile::TempDir;

use crate::assert_says;
use crate::process::write_certificate;

fn manifests(gce_conf: &str, flags: &[&str]) -> Output {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("gce.conf"), gce_conf).unwrap();
    write_certificate(folder.path());
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubewright-pv-labeler"));
    command.current_dir(&folder).args(["manifests", "--cloud-config=gce.conf", "--image=example.com/labeler:1"]);
    command.args(flags).output().unwrap()
}

fn decoded(yaml: &[u8], key: &str) -> Option<Vec<u8>> {
    let yaml = String::from_utf8_lossy(yaml);
    let value =
        yaml.lines().find_map(|line| line.trim_start_matches([' ', '-']).strip_prefix(key)?.strip_prefix(": "))?;
    BASE64_STANDARD.decode(value.trim_matches('"')).ok()
}

#[test]
fn the_pods_get_the_cloud_config_and_a_certificate_that_the_api_server_trusts() {
    let yaml = manifests("[global]\nmultizone\n", &["--namespace=storage"]).stdout;
    assert_eq!(decoded(&yaml, "gce.conf").unwrap(), b"[global]\nmultizone\n");
    let [ca, serving] = ["caBundle", "tls.crt"].map(|key| Certificate::from_pem(decoded(&yaml, key).unwrap()).unwrap());
    assert!(serving.is_signed_by(&ca) && serving.covers("kubewright-pv-labeler.storage.svc"));
    assert_says(
        &String::from_utf8_lossy(&yaml),
        &["replicas: 2", "matchConditions:", "--cloud-config=/etc/pv-labeler/"],
    );
}

#[test]
fn with_the_users_own_secrets_no_key_is_printed() {
    let yaml = manifests("[global]", &["--ca-file=tls.crt", "--credentials-secret=mine"]).stdout;
    assert!(decoded(&yaml, "caBundle").is_some() && decoded(&yaml, "tls.key").is_none());
    assert_says(&String::from_utf8_lossy(&yaml), &["secretName: mine", "GOOGLE_APPLICATION_CREDENTIALS"]);
}

#[test]
fn bad_input_prints_nothing_to_apply() {
    for output in [manifests("[global]\nmulti_zone = 1", &[]), manifests("[global]", &["--ca-file=tls.key"])] {
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    }
}
