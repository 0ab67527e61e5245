//! The journals that the first release wrote.

use super::{Entry, Step};
use crate::encryption::Keys;
use crate::files::Content;
use crate::samples::{self, ENCRYPTION, POLICY};
use crate::settings::{pod_flag, pod_image};

fn open(name: &str) -> Entry {
    Entry::parse(name, &Content(samples::read(&format!("journals/{name}.json")))).unwrap()
}

fn shown(steps: &[Step]) -> Vec<String> {
    steps.iter().map(ToString::to_string).collect()
}

fn text(content: &Option<Content>) -> &str {
    std::str::from_utf8(&content.as_ref().unwrap().0).unwrap()
}

#[test]
fn an_apply_has_every_step_with_what_it_replaced() {
    let Entry { begun, change, .. } = open("last-apply");
    assert_eq!((change.title.as_str(), begun, change.steps.len(), change.undo_steps().len()), ("apply", 14, 14, 14));
    let file = |path: &str| change.files().find(|file| file.path == path).unwrap();
    let (policy, encryption) = (file(POLICY), file(ENCRYPTION));
    assert!(text(&policy.before).contains("level: None") && text(&policy.after).contains("level: Metadata"));
    assert_eq!([policy, encryption].map(|file| (file.users, file.holds_keys)), [(true, false), (true, true)]);
    assert_eq!(file("/etc/kubernetes/pki/apiserver.crt").mode, 0o644);

    let keys = change.keys.as_ref().unwrap();
    assert_eq!(keys.before, Keys::parse(text(&encryption.before).as_bytes()));
    assert_eq!(keys.after, Keys::parse(text(&encryption.after).as_bytes()));
    assert_eq!(keys.after.lacking_in(&keys.before), ["k8s:enc:aescbc:v1:key2:"].into());

    let Step::Kubelet(files) = &change.steps[3] else { panic!() };
    assert_eq!(files[0].before.as_ref().unwrap().yaml()["podPidsLimit"], 4096);
    let scheduler = change.pods().next().unwrap();
    assert_eq!(pod_flag(&scheduler.wanted(), "v"), Some("2"));
    assert_eq!(pod_flag(&scheduler.reversed().wanted(), "v"), Some("1"));
    let Step::Object(proxy) = &change.steps[10] else { panic!() };
    assert!(proxy.object()["kind"] == "DaemonSet" && proxy.replaces_pods() && !proxy.awaits_pods);
}

#[test]
fn an_upgrade_can_be_taken_back_to_its_old_release() {
    let change = open("last-upgrade").change;
    assert_eq!((change.title.as_str(), change.steps.len()), ("upgrade to v1.34.3", 28));
    assert_eq!(
        change.steps[0],
        Step::BackUpEtcd("/var/lib/kubewright/backups/20261231T113057Z-v1.33.4/etcd.db".into())
    );
    let tags: Vec<_> = change.pods().map(|pod| pod_image(&pod.reversed().wanted()).1.to_owned()).collect();
    assert_eq!(tags, ["3.5.16-0", "v1.33.4", "v1.33.4", "v1.33.4"]);
    assert!(shown(&change.undo_steps()).contains(&"remove /var/lib/kubelet/instance-config.yaml".to_owned()));
    let key = change.files().find(|file| file.path == "/etc/kubernetes/pki/apiserver.key").unwrap();
    assert!(key.mode == 0o600 && kubewright_pki::PrivateKey::from_pem(text(&key.before)).is_ok());
}

#[test]
fn a_killed_change_knows_how_far_it_got_and_what_cannot_go_back() {
    let entry = open("pending");
    let begun: Vec<_> = entry.begun_steps().cloned().collect();
    assert!(matches!(begun[..], [Step::BackUpEtcd(_), Step::Pods(_)]) && entry.change.steps.len() == 4);
    let pods: Vec<_> = entry.change.pods().map(|pod| (pod.name.as_str(), pod.one_way)).collect();
    assert_eq!(pods, [("etcd", true), ("kube-apiserver", false)]);
}

#[test]
fn a_workers_record_and_a_created_object_go_back() {
    let worker = open("last-worker").change.undo_steps();
    let [Step::Kubelet(files), Step::Object(node)] = &worker[..] else { panic!("{worker:?}") };
    assert_eq!(files[0].after.as_ref().unwrap().yaml()["podPidsLimit"], 8192);
    assert!(node.patch()["metadata"]["annotations"][crate::state::ANNOTATION].as_str().unwrap().contains("8192"));
    assert_eq!(shown(&open("last-addon").change.undo_steps()), ["delete Service kube-dns"]);
}
