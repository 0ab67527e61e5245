//! The journals that the first release wrote.

use std::time::{Duration, SystemTime};

use super::{Action, Change, Condition, Entry, Membership};
use crate::encryption::Keys;
use crate::files::Content;
use crate::format::FormatError;
use crate::samples::{self, ENCRYPTION, POLICY};
use crate::settings::{pod_flag, pod_image};

/// Each is also the same after it has been written in today's format.
fn open_file(name: &str) -> Entry {
    let entry = Entry::load(name, |name| Ok::<_, FormatError>(Some(Content(samples::read(name))))).unwrap().unwrap();
    let kept = |path: &str| entry.contents().find(|(own, _)| own == path).map(|(_, content)| content.clone());
    let again = Entry::load("", |path| Ok::<_, FormatError>(kept(path).or(Some(entry.text())))).unwrap().unwrap();
    assert_eq!((again.begun, &again.change), (entry.begun, &entry.change));
    entry
}

fn open(name: &str) -> Entry {
    open_file(&format!("journals/{name}.json"))
}

fn shown(change: &Change) -> Vec<String> {
    change.actions().map(ToString::to_string).collect()
}

fn text(content: &Option<Content>) -> &str {
    std::str::from_utf8(&content.as_ref().unwrap().0).unwrap()
}

#[test]
fn an_apply_has_every_step_with_what_it_replaced() {
    let Entry { begun, change, .. } = open("last-apply");
    assert_eq!((change.title.as_str(), begun, change.steps.len(), change.undo_order().len()), ("apply", 14, 14, 14));
    let file = |path: &str| change.files().find(|file| file.path == path).unwrap();
    let (policy, encryption) = (file(POLICY), file(ENCRYPTION));
    assert!(text(&policy.before).contains("level: None") && text(&policy.after).contains("level: Metadata"));
    let is_held = |path: &str| change.steps.iter().flat_map(|step| step.holds()).any(|hold| hold.path == path);
    assert_eq!([policy, encryption].map(|file| (file.users, is_held(&file.path))), [(true, false), (true, true)]);
    assert!(is_held("/etc/kubernetes/manifests/kube-apiserver.yaml"));
    assert_eq!(file("/etc/kubernetes/pki/apiserver.crt").mode, 0o644);

    let keys = change.keys().unwrap();
    assert_eq!(keys.before, Keys::parse(text(&encryption.before).as_bytes()));
    assert_eq!(keys.after, Keys::parse(text(&encryption.after).as_bytes()));
    assert_eq!(keys.after.lacking_in(&keys.before), ["k8s:enc:aescbc:v1:key2:"].into());

    let Action::Kubelet(files) = &change.steps[3].action else { panic!() };
    assert_eq!(files[0].before.as_ref().unwrap().yaml()["podPidsLimit"], 4096);
    let scheduler = change.pods().next().unwrap();
    assert_eq!(pod_flag(&scheduler.wanted(), "v"), Some("2"));
    assert_eq!(pod_flag(&scheduler.reversed().wanted(), "v"), Some("1"));
    let Action::Object(proxy) = &change.steps[10].action else { panic!() };
    assert!(proxy.object()["kind"] == "DaemonSet" && proxy.replaces_pods() && !proxy.awaits_pods);
}

#[test]
fn an_upgrade_can_be_taken_back_to_its_old_release() {
    let change = open("last-upgrade").change;
    assert_eq!((change.title.as_str(), change.steps.len()), ("upgrade to v1.34.3", 28));
    assert_eq!(
        change.steps[0].action,
        Action::BackUpEtcd("/var/lib/kubewright/backups/20261231T113057Z-v1.33.4/etcd.db".into())
    );
    let tags: Vec<_> = change.pods().map(|pod| pod_image(&pod.reversed().wanted()).1.to_owned()).collect();
    assert_eq!(tags, ["3.5.16-0", "v1.33.4", "v1.33.4", "v1.33.4"]);
    assert!(shown(&change.reversed()).contains(&"remove /var/lib/kubelet/instance-config.yaml".to_owned()));
    let key = change.files().find(|file| file.path == "/etc/kubernetes/pki/apiserver.key").unwrap();
    assert!(key.mode == 0o600 && kubewright_pki::PrivateKey::from_pem(text(&key.before)).is_ok());
}

#[test]
fn a_killed_change_knows_how_far_it_got_and_what_cannot_go_back() {
    let entry = open("pending");
    let begun: Vec<_> = entry.change.begun(entry.begun).actions().map(Action::kind).collect();
    assert_eq!((begun, entry.change.steps.len()), (vec!["backUpEtcd", "pods"], 4));
    assert_eq!(Vec::from_iter(entry.change.conditions()), [&Condition::HasConvertedData("etcd".to_owned())]);
}

#[test]
fn a_workers_record_and_a_created_object_go_back() {
    let worker: Vec<_> = open("last-worker").change.reversed().actions().cloned().collect();
    let [Action::Kubelet(files), Action::Object(node)] = &worker[..] else { panic!("{worker:?}") };
    assert_eq!(files[0].after.as_ref().unwrap().yaml()["podPidsLimit"], 8192);
    assert!(node.patch()["metadata"]["annotations"][crate::state::ANNOTATION].as_str().unwrap().contains("8192"));
    assert_eq!(shown(&open("last-addon").change.reversed()), ["delete Service kube-dns"]);
}

#[test]
fn a_joins_marker_says_what_to_take_back() {
    let undo = |role: &str| -> Vec<_> {
        let entry = open_file(&format!("markers/kubewright-join-unfinished.{role}"));
        entry.change.begun(entry.begun).reversed().actions().cloned().collect()
    };
    assert!(
        matches!(&undo("worker")[..], [Action::Leave(Membership::Node(it))] if it.name == "node3" && !it.was_registered)
    );
    let [Action::Leave(Membership::Etcd(member)), Action::Leave(Membership::Node(node))] = &undo("control-plane")[..]
    else {
        panic!()
    };
    assert_eq!(SystemTime::UNIX_EPOCH + Duration::new(1_798_716_632, 372_700_270), node.began);
    assert!(node.made.contains(&"/etc/kubernetes/pki/ca.key".to_owned()));
    assert_eq!([&node.cri_socket, &member.cri_socket], ["unix:///var/run/containerd/containerd.sock"; 2]);
    assert_eq!([&member.peer_url, &member.others[0]], ["https://192.0.2.12:2380", "https://192.0.2.11:2379"]);
    assert_eq!(
        [&member.pod, &member.data_dir, &member.certificates_dir],
        ["etcd-node2", "/var/lib/etcd", "/etc/kubernetes/pki"]
    );
}

/// It has every kind of action and of hold. No name in it may change.
#[test]
fn format_2_is_read_and_written_as_its_sample_has_it() {
    let sample = include_str!("../../tests/journal-v2.json");
    let read = |path: &str| Ok::<_, FormatError>(Some(Content(if path.is_empty() { sample } else { "a" }.into())));
    let entry = Entry::load("", read).unwrap().unwrap();
    assert_eq!(entry.text().yaml(), Content(sample.into()).yaml());
    assert_eq!(text(&entry.change.files().next().unwrap().before), "a");
    assert_eq!(entry.change.undo_order().len(), 6);
}
