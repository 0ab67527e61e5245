//! The labeller's binary against a stand-in for Google Cloud.
#![cfg(test)]

mod api_faults;
mod labelling;
mod manifests;
mod process;
mod serving;
mod start;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubewright_gce_standin::{Cloud, Disk};
use process::{Labeler, Setup, review_of};
use reqwest::blocking::Client;
use serde_json::Value;

const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";

fn cloud() -> Cloud {
    let mut cloud = Cloud::default();
    cloud.projects.push("other-project".into());
    cloud.disks = vec![
        Disk::new("near", &["us-central1-a"]),
        Disk::new("far", &["us-central1-f"]),
        Disk::new("abroad", &["europe-west1-b"]),
        Disk::new("mirrored", &["us-central1-c", "us-central1-b"]),
        Disk::new("twin", &["us-central1-b"]),
        Disk::new("twin", &["us-central1-e"]),
        Disk { project: "other-project".into(), ..Disk::new("borrowed", &["us-central1-d"]) },
    ];
    cloud
}

fn start(keys: &str) -> Labeler {
    Setup::new(cloud(), keys).start().unwrap()
}

fn client(ca: &reqwest::Certificate) -> Client {
    Client::builder().no_proxy().tls_certs_only([ca.clone()]).build().unwrap()
}

impl Labeler {
    fn respond(&self, review: &Value, timeout: &str) -> Value {
        let request = client(&self.setup.ca).post(format!("{}/mutate?timeout={timeout}", self.url)).json(review);
        let mut answer: Value = request.send().unwrap().error_for_status().unwrap().json().unwrap();
        assert_eq!(
            (&answer["apiVersion"], &answer["response"]["uid"]),
            (&review["apiVersion"], &review["request"]["uid"])
        );
        answer["response"].take()
    }

    /// The volume as the API server would store it, or the reason for refusing it.
    fn admit_within(&self, timeout: &str, volume: &Value) -> Result<Value, String> {
        let response = self.respond(&review_of(volume), timeout);
        if response["allowed"] != true {
            return Err(response["status"]["message"].as_str().unwrap().into());
        }
        let mut stored = volume.clone();
        if let Some(patch) = response["patch"].as_str() {
            assert_eq!(response["patchType"], "JSONPatch");
            let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
            json_patch::patch(&mut stored, &patch).unwrap();
        }
        Ok(stored)
    }

    fn admit(&self, volume: &Value) -> Result<Value, String> {
        self.admit_within("30s", volume)
    }

    fn zone_of(&self, volume: &Value) -> String {
        self.admit(volume).unwrap()["metadata"]["labels"][ZONE].as_str().unwrap().into()
    }

    fn disk_calls(&self) -> usize {
        self.setup.cloud.requests("/disks/").len()
    }

    fn wait_for_log(&mut self, part: &str) {
        assert!(self.log.any(|line| line.unwrap().contains(part)), "the log ended without {part:?}");
    }
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} should hold {parts:?}");
}
