//! An Inventory's files and patches reach the nodes, and an export gives one that asks for nothing.

use std::collections::BTreeMap;

use kubewright_catalog::Component;
use kubewright_config::inventory::{Host, Inventory, Role};
use kubewright_fleet::NodeState;
use kubewright_model::files::Files;
use kubewright_planner::cluster::{ClusterFacts, Wanted};
use kubewright_planner::export::{self, NodeExport};
use kubewright_sim::{Cluster, Mishap};
use serde_json::json;

use crate::encryption;
use crate::fixtures::*;

fn hosts(cluster: &Cluster) -> Vec<Host> {
    let host = |(name, node): (&String, &kubewright_sim::Node)| {
        let role = if node.running.contains_key(&Component::Etcd) { Role::ControlPlane } else { Role::Worker };
        Host { name: name.clone(), address: name.replace("node", "192.0.2.1"), role, ..Host::default() }
    };
    cluster.nodes.iter().map(host).collect()
}

fn read(text: &str, sources: &[(&str, &str)]) -> Wanted {
    let folder = tempfile::tempdir().unwrap();
    for (path, content) in sources.iter().map(|(name, content)| (folder.path().join(name), content)) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    kubewright_sim::wanted(text, folder.path()).unwrap()
}

/// `more` is the rest of the Inventory.
fn wanted(cluster: &Cluster, changes: &str, more: &str, sources: &[(&str, &str)]) -> Wanted {
    let header = "apiVersion: kubewright.dev/v1alpha1\nkind: Inventory";
    read(&format!("{}---\n{header}\nhosts: {}\n{more}\n", file(changes), json!(hosts(cluster))), sources)
}

fn is_up_to_date(cluster: &Cluster, wanted: &Wanted) -> bool {
    let rolled = cluster.clone().roll_out_inventory(wanted, None);
    rolled.end.unwrap();
    rolled.facts.nodes.iter().all(|node| NodeState::of(node) == NodeState::UpToDate)
}

#[test]
fn a_file_is_private_restarts_its_reader_and_goes_back_with_a_rollback() {
    let mut cluster = lived_in(3);
    let files = format!(
        "files: [{{source: policy.yaml, path: {POLICY}, role: control-plane}}, {{source: note, path: /srv/note}}]"
    );
    let wanted = wanted(&cluster, "", &files, &[("policy.yaml", &policy("Request")), ("note", PASSWORD)]);
    cluster.roll_out_inventory(&wanted, None).end.unwrap();
    assert_eq!(cluster.starts, [1, 2, 3].map(|number| format!("kube-apiserver on node{number}")));
    assert_lived_in(&cluster, "node2");
    let text = |cluster: &Cluster, node: &str| cluster.nodes[node].disk.content(POLICY).unwrap();
    assert_eq!(
        ["node2", "node4"].map(|it| text(&cluster, it)),
        ["Request", "Metadata"].map(|it| Some(policy(it).into()))
    );
    assert_eq!(cluster.nodes["node4"].disk.mode("/srv/note").unwrap(), Some(0o600));
    assert!(is_up_to_date(&cluster, &wanted));
    cluster.roll_back("node2").unwrap();
    assert_eq!(text(&cluster, "node2"), Some(policy("Metadata").into()));
}

#[test]
fn a_bad_file_reaches_no_node() {
    let mut cluster = lived_in(3);
    let files = format!("files: [{{source: policy.yaml, path: {POLICY}}}]");
    let wanted = wanted(&cluster, "", &files, &[("policy.yaml", &policy("Metdata"))]);
    let refusal = cluster.roll_out_inventory(&wanted, None).end.unwrap_err().to_string();
    assert!(refusal.contains("Metdata") && cluster.starts.is_empty(), "{refusal}");
    assert!(cluster.nodes.values().all(|node| node.disk.content(POLICY).unwrap() == Some(policy("Metadata").into())));
}

#[test]
fn a_patch_comes_and_goes_and_a_worker_gets_only_the_kubelets() {
    let mut cluster = clean(1);
    let for_pod = ("p/kube-scheduler.yaml", "metadata: {labels: {a: b}}");
    let both = wanted(&cluster, "", "patches: p", &[for_pod, ("p/kubeletconfiguration.yaml", "maxPods: 77")]);
    cluster.roll_out_inventory(&both, None).end.unwrap();
    assert!(cluster.nodes.values().all(|node| node.running[&Component::Kubelet].file["maxPods"] == 77));
    assert_eq!(cluster.nodes["node2"].disk.children("/etc/kubernetes/patches").unwrap(), [KUBELET_PATCH]);
    let one = wanted(&cluster, "", "patches: p", &[for_pod]);
    cluster.roll_out_inventory(&one, None).end.unwrap();
    assert!(cluster.nodes.values().all(|node| node.running[&Component::Kubelet].file["maxPods"] != 77));
    assert!(is_up_to_date(&cluster, &one));
}

#[test]
fn a_new_key_is_readable_everywhere_before_it_is_written_with_whatever_befalls_the_run() {
    let before = encryption::cluster(3, "secrets");
    let (keys, files) = (
        encryption::config("secrets", &["new", "old"]),
        format!("files: [{{source: keys, path: {}}}]", encryption::PATH),
    );
    let mut wanted = wanted(&before, &encryption::encrypting(), &files, &[("keys", &keys)]);
    wanted.terms.ignored.push("all".to_owned());
    let calls = before.clone().roll_out_inventory(&wanted, None).calls;
    let kinds = [Mishap::AnswerLost, Mishap::PowerCut(9)];
    // Each node's first two calls change nothing.
    for mishap in (2 * before.nodes.len()..calls).flat_map(|call| kinds.map(|kind| (call, kind))) {
        let mut cluster = before.clone();
        cluster.roll_out_inventory(&wanted, Some(mishap));
        cluster.wait_out_leases();
        cluster.roll_out_inventory(&wanted, None).end.unwrap_or_else(|error| panic!("{mishap:?}: {error}"));
        assert!(!cluster.has_lost_key, "{mishap:?}");
        assert!(
            cluster.nodes.values().all(|it| it.disk.content(encryption::PATH).unwrap() == Some(keys.clone().into()))
        );
    }
}

#[test]
fn an_export_holds_the_hand_edits_and_no_secret_and_asks_for_no_change() {
    let cluster = lived_in(3);
    let base = Inventory { hosts: hosts(&cluster), ..Inventory::default() };
    let exports =
        Vec::from_iter(cluster.nodes.keys().map(|it| NodeExport::of(&cluster.observe(it).unwrap(), false).unwrap()));
    let folder = export::folder(&base, &exports, &ClusterFacts::default()).unwrap();
    let texts: BTreeMap<_, _> =
        folder.iter().map(|(name, it)| (name.as_str(), str::from_utf8(&it.0).unwrap())).collect();
    let all = format!("{texts:?}");
    assert!(
        !all.contains(PASSWORD) && ["300Mi", "kube-api-qps=77", "4321", "Metadata"].iter().all(|it| all.contains(it)),
        "{all}"
    );
    assert!(is_up_to_date(&cluster, &read(texts[export::CONFIG_FILE], &Vec::from_iter(texts.clone()))));
}
