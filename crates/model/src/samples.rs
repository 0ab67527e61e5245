//! What the first release stored, as `tests/stored-v1` keeps it. The journal and the markers are opened beside their code.

use std::io::Read;

use kubewright_catalog::{Basis, Catalog, Component, Minor, Version};
use kubewright_config::Arg;
use kubewright_pki::digest;
use kubewright_render::{HostFacts, NodeSettings, Renderer, UnknownDisk};
use serde_json::{Value, json};

use crate::encryption::Keys;
use crate::objects::{Kind, Objects, Unanswered};
use crate::settings::{pod_flag, pod_image};
use crate::state::{ANNOTATION, NodeRecord, State, Texts, inputs, with_sealed_records};
use crate::stored::Stored;

pub const POLICY: &str = "/etc/kubernetes/audit/policy.yaml";
pub const ENCRYPTION: &str = "/etc/kubernetes/encryption/config.yaml";

/// A sample's bytes, as they were before any compression.
pub fn read(name: &str) -> Vec<u8> {
    let bytes = std::fs::read(format!("{}/tests/stored-v1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    if !name.ends_with(".gz") {
        return bytes;
    }
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(bytes.as_slice()).read_to_end(&mut plain).unwrap();
    plain
}

fn object(name: &str) -> Value {
    serde_json::from_slice(&read(&format!("cluster/{name}.json"))).unwrap()
}

/// Gives each object of `cluster/` under its file's name.
struct Cluster;

impl Objects for Cluster {
    fn get(&self, _: Kind<'_>, _: &str, name: &str) -> Result<Option<Value>, Unanswered> {
        Ok(Some(object(name)))
    }

    fn list(&self, _: Kind<'_>, _: &str, _: &str, _: &str) -> Result<Vec<Value>, Unanswered> {
        Ok(Vec::new())
    }
}

fn state() -> State {
    State::read(&Cluster, "node1", true, &[object("worker-node")]).unwrap()
}

/// A node as its record and the stored config render it.
fn rendered(record: &NodeRecord) -> Renderer<'static> {
    let stored = Stored::read(&Cluster).unwrap();
    let documents = stored.documents();
    let host = HostFacts { default_address: "192.0.2.11".parse().ok(), ..HostFacts::default() };
    let shared = Renderer::new(&documents, NodeSettings::of(&documents), &stored.version, host, &UnknownDisk);
    record.overlay(&shared).unwrap()
}

#[test]
fn a_control_planes_record_keeps_its_patches_flags_files_and_keys() {
    let record = &state().records["node1"];
    assert_eq!(record.patches_folder, "/etc/kubernetes/patches");
    assert_eq!(record.kubelet_extra_args, [Arg::new("node-ip", "192.0.2.11")]);
    let node = rendered(record);
    let container = &node.pod(Component::ApiServer).unwrap()["spec"]["containers"][0];
    assert_eq!(container["resources"]["requests"]["memory"], "300Mi");
    assert_eq!(container["env"], json!([{"name": "SHIPPER_PASSWORD", "value": "made-up-swordfish"}]));
    assert_eq!(node.pod(Component::Scheduler).unwrap()["metadata"]["labels"]["patched"], "yes");
    assert_eq!(node.node_kubelet_config().unwrap()["maxPods"], 200);

    let copy = |path| read(&format!("node1{}", inputs::copy_path(path)));
    assert_eq!(record.files, [POLICY, ENCRYPTION].map(|path| (path.to_owned(), digest(&copy(path)))).into());
    assert_eq!(record.keys, Keys::parse(&copy(ENCRYPTION)));
}

#[test]
fn a_joined_control_plane_keeps_its_own_version_and_settings() {
    let state = state();
    let node = rendered(&state.records["node2"]);
    let scheduler = node.pod(Component::Scheduler).unwrap();
    assert_eq!((pod_image(&scheduler).1, pod_flag(&scheduler, "v")), ("v1.34.3", Some("3")));
    assert_eq!(scheduler["spec"]["containers"][0]["env"], json!([{"name": "API_TOKEN", "value": "made-up-own-token"}]));
    let lacking = state.records["node1"].keys.lacking_in(&state.records["node2"].keys);
    assert_eq!(lacking, ["k8s:enc:aescbc:v1:key2:"].into());
}

#[test]
fn the_previous_config_is_that_before_the_last_apply() {
    let previous = state().previous.unwrap();
    let cluster: kubewright_config::ClusterConfiguration = serde_json::from_value(previous.cluster).unwrap();
    assert_eq!(cluster.api_server.cert_sans, ["one.lab.test"]);
    assert_eq!(cluster.scheduler.extra_args, [Arg::new("v", "1")]);
    assert_eq!(previous.kubelet.unwrap()["podPidsLimit"], 4096);
}

#[test]
fn a_workers_annotation_keeps_its_settings_and_still_matches_its_flags() {
    let record = &State::read(&Cluster, "node3", false, &[object("worker-node")]).unwrap().records["node3"];
    assert_eq!(*record, state().records["node3"]);
    let config = rendered(record).node_kubelet_config().unwrap();
    assert_eq!((&config["podPidsLimit"], &config["maxPods"]), (&json!(16384), &json!(200)));
    assert_eq!(config.get("imageGCHighThresholdPercent"), None);
    let flags =
        [Arg::new("node-labels", "tier=a"), Arg::new("manifest-url", "http://ops:made-up-opensesame@127.0.0.1:1/pods")];
    let (mut record, mut on_node) = (record.clone(), Texts::default());
    on_node.seal(&json!(flags));
    record.open(&on_node);
    assert_eq!(record.kubelet_extra_args, flags);
}

#[test]
fn old_records_are_published_without_their_texts_and_still_open_whole() {
    let mut texts = Texts::default();
    let [map, worker] = ["kubewright-state", "worker-node"].map(|name| with_sealed_records(&object(name), &mut texts));
    assert!(["kubewright-state", "worker-node"].iter().all(|name| object(name).to_string().contains("made-up")));
    let published = [
        ("node1", &map["data"]["node.node1"]),
        ("node2", &map["data"]["node.node2"]),
        ("node3", &worker["metadata"]["annotations"][ANNOTATION]),
    ];
    for (node, text) in published.map(|(node, text)| (node, text.as_str().unwrap())) {
        assert!(!text.contains("made-up") && !text.contains("maxPods: 200"), "{text}");
        let mut record: NodeRecord = serde_json::from_str(text).unwrap();
        record.open(&texts);
        assert_eq!(record, state().records[node]);
    }
}

#[test]
fn a_backup_is_where_a_restore_looks_with_a_whole_snapshot_and_its_manifests() {
    let folder = format!("node1{}/20261231T113057Z-v1.33.4", crate::places::BACKUPS);
    let snapshot = read(&format!("{folder}/etcd.db.gz"));
    let (database, checksum) = snapshot.split_at(snapshot.len() - 32);
    let checksum: String = checksum.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(digest(database), format!("sha256:{checksum}"));
    for component in kubewright_render::POD_COMPONENTS {
        let pod = crate::files::Content(read(&format!("{folder}/manifests/{component}.yaml"))).yaml();
        assert_eq!(pod_image(&pod).1, if component == Component::Etcd { "3.5.16-0" } else { "v1.33.4" });
    }
}

#[test]
fn a_learned_catalogue_gives_its_releases_facts() {
    let text = String::from_utf8(read("catalog/1.34.catalog.gz")).unwrap();
    let release = Catalog::embedded().with_learned(text).unwrap().release(Minor(34));
    assert_eq!((release.basis(), release.measured_version()), (Basis::Learned, Some(Version::new(1, 34, 3))));
    assert!(release.flag(Component::ApiServer, "audit-policy-file").is_some());
    assert!(release.flag(Component::ApiServer, "insecure-port").is_none());
    assert!(release.reads_kubeadm_api("kubeadm.k8s.io/v1beta4"));
}
