//! The executor on a machine in memory, which can die or fill up before any of its effects.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use kubewright_model::files::Content;
use kubewright_model::format::FormatError;
use kubewright_model::journal::{
    Action, Change, Condition, Entry, FileChange, Hold, KeyChange, Membership, NewMember, NewNode, ObjectChange,
    PodChange,
};
use kubewright_model::places::{CONTENTS, JOINING, PENDING};
use serde_json::json;

use crate::{Event, Executor, Machine, Recovered, Undone};

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{self:?}")]
enum Fault {
    Killed,
    DiskFull,
    Crashed,
    Format,
}

impl From<FormatError> for Fault {
    fn from(_: FormatError) -> Self {
        Self::Format
    }
}

type World = BTreeMap<String, Vec<u8>>;

/// Files by path, and beside them what each process last started from and each object.
#[derive(Default)]
struct Fake {
    world: RefCell<World>,
    effects_left: Cell<Option<usize>>,
    /// When effects run out, only writes that need space fail.
    fills_up: Cell<bool>,
    encrypted: Cell<bool>,
}

impl Fake {
    fn old() -> Self {
        let names =
            ["/cert", "/kubelet.yaml", "kubelet", "object", "/etcd", "etcd", "/kube-apiserver", "kube-apiserver"];
        let names = names.into_iter().chain(["/kube-scheduler", "kube-scheduler"]);
        Self { world: RefCell::new(names.map(|name| (name.to_owned(), b"old".to_vec())).collect()), ..Self::default() }
    }

    fn effect(&self, name: &str, value: Option<Vec<u8>>) -> Result<(), Fault> {
        self.spend(name.starts_with('/') && value.is_some())?;
        let mut world = self.world.borrow_mut();
        match value {
            Some(value) => world.insert(name.to_owned(), value),
            None => world.remove(name),
        };
        Ok(())
    }

    fn spend(&self, needs_space: bool) -> Result<(), Fault> {
        match self.effects_left.get() {
            Some(0) if !self.fills_up.get() => return Err(Fault::Killed),
            Some(0) if needs_space => return Err(Fault::DiskFull),
            left => self.effects_left.set(left.map(|left| left.saturating_sub(1))),
        }
        Ok(())
    }

    fn get(&self, name: &str) -> Option<Vec<u8>> {
        self.world.borrow().get(name).cloned()
    }

    fn replace(&self, pod: &PodChange) -> Result<(), Fault> {
        self.effect(&pod.name, None)?;
        self.write(&pod.manifest.path, pod.manifest.after.as_ref(), 0o600)?;
        if pod.manifest.after == text("fatal") {
            return Err(Fault::Crashed);
        }
        self.effect(&pod.name, self.get(&pod.manifest.path))
    }

    fn runs(&self, pod: &PodChange) -> bool {
        self.get(&pod.name).map(Content) == pod.manifest.after
    }

    fn state(&self) -> World {
        let mut world = self.world.borrow().clone();
        world.retain(|name, _| !name.starts_with("/var/lib/kubewright"));
        world
    }
}

impl Machine for Fake {
    type Error = Fault;

    fn read(&self, path: &str) -> Result<Option<Content>, Fault> {
        Ok(self.get(path).map(Content))
    }

    fn write(&self, path: &str, content: Option<&Content>, _: u32) -> Result<(), Fault> {
        self.effect(path, content.map(|content| content.0.clone()))
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), Fault> {
        self.spend(false)?;
        let mut world = self.world.borrow_mut();
        let content = world.remove(from).unwrap();
        world.insert(to.to_owned(), content);
        Ok(())
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, Fault> {
        Ok(self.world.borrow().keys().filter(|path| path.starts_with(folder)).cloned().collect())
    }

    fn perform(&self, action: &Action) -> Result<(), Fault> {
        match action {
            Action::BackUpEtcd(path) => self.effect(path, Some(Vec::new())),
            Action::Kubelet(_) => self.effect("kubelet", self.get("/kubelet.yaml")),
            Action::Pods(pods) => pods.iter().try_for_each(|pod| self.replace(pod)),
            Action::Object(object) => {
                self.get("kube-apiserver").ok_or(Fault::Crashed)?;
                self.effect("object", object.after.as_ref().and_then(|value| value.as_str()).map(Vec::from))
            }
            Action::Leave(Membership::Etcd(_)) => self.get("etcd").map(drop).ok_or(Fault::Crashed),
            Action::Leave(Membership::Node(_)) => self.effect("kubelet", None),
            Action::File(_) | Action::ReadBack(_) | Action::Join(_) => Ok(()),
        }
    }

    fn is_done(&self, action: &Action) -> bool {
        let is_current =
            |pod: &PodChange| self.runs(pod) && self.get(&pod.manifest.path).map(Content) == pod.manifest.after;
        matches!(action, Action::Pods(pods) if pods.iter().all(is_current))
    }

    fn reaches_cluster(&self) -> bool {
        self.get("kube-apiserver").is_some()
    }

    fn is_met(&self, condition: &Condition, action: &Action) -> bool {
        match condition {
            Condition::DataNeedsKeys(_) => self.encrypted.get(),
            Condition::HasConvertedData(name) => action.pods().iter().any(|pod| pod.name == *name && self.runs(pod)),
        }
    }

    fn undoing<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }

    fn tell(&self, _: Event<'_>) {}
}

fn text(text: &str) -> Option<Content> {
    Some(text.to_owned().into())
}

fn file(path: &str, after: &str) -> FileChange {
    FileChange::new(path, 0o600, text("old"), text(after))
}

fn pod(name: &str, after: &str) -> PodChange {
    PodChange { name: name.to_owned(), manifest: file(&format!("/{name}"), after), limit: None }
}

fn actions(scheduler: &str) -> Vec<Action> {
    vec![
        Action::BackUpEtcd("/var/lib/kubewright/backup".to_owned()),
        Action::File(file("/cert", "new")),
        Action::File(FileChange::new("/added", 0o600, None, text("new"))),
        Action::Pods(vec![pod("etcd", "new"), pod("kube-apiserver", "new")]),
        Action::Pods(vec![pod("kube-scheduler", scheduler)]),
        Action::Kubelet(vec![file("/kubelet.yaml", "new")]),
        Action::Object(ObjectChange { before: Some(json!("old")), after: Some(json!("new")), awaits_pods: false }),
    ]
}

fn change(scheduler: &str) -> Change {
    Change::new("test", actions(scheduler), &[])
}

fn new_keys() -> Hold {
    Hold { path: "/kube-apiserver".to_owned(), condition: Condition::DataNeedsKeys(KeyChange::default()) }
}

fn roll_back(machine: &Fake) -> Result<Option<Undone>, Fault> {
    Executor::new(machine).roll_back(Executor::new(machine).last()?.unwrap_or_default())
}

fn changed() -> Fake {
    let machine = Fake::old();
    Executor::new(&machine).run(change("new")).unwrap();
    machine
}

/// Runs `work` with each number of effects in turn, until it no longer runs out, and recovers after each.
fn interrupt_everywhere(start: fn() -> Fake, fills_up: bool, work: impl Fn(&Fake)) -> Vec<World> {
    let mut ends = Vec::new();
    for effects in 0.. {
        // The recovery is itself killed at each of its effects, and run once more.
        for recovery_effects in 0..20 {
            let machine = start();
            machine.fills_up.set(fills_up);
            machine.effects_left.set(Some(effects));
            work(&machine);
            if machine.effects_left.get() != Some(0) {
                return ends;
            }
            machine.effects_left.set(Some(recovery_effects));
            let _ = Executor::new(&machine).recover();
            machine.effects_left.set(None);
            Executor::new(&machine).recover().unwrap();
            assert!(Executor::new(&machine).pending().unwrap().is_none());
            ends.push(machine.state());
        }
    }
    ends
}

#[test]
fn after_a_kill_or_a_full_disk_anywhere_the_node_is_wholly_old_or_wholly_new() {
    let (old, new) = (Fake::old().state(), changed().state());
    assert!(new.values().all(|value| value == b"new"));
    for fills_up in [false, true] {
        let applied =
            interrupt_everywhere(Fake::old, fills_up, |machine| drop(Executor::new(machine).run(change("new"))));
        let rolled_back = interrupt_everywhere(changed, fills_up, |machine| drop(roll_back(machine)));
        for ends in [applied, rolled_back] {
            assert!(ends.iter().all(|end| *end == old || *end == new));
            assert!(ends.contains(&old));
        }
    }
}

#[test]
fn a_fatal_step_is_undone_even_if_the_undo_is_killed() {
    let machine = Fake::old();
    let failed = Executor::new(&machine).run(change("fatal")).unwrap_err();
    assert_eq!((failed.cause, failed.undo), (Fault::Crashed, Ok(Undone::default())));
    assert_eq!(machine.state(), Fake::old().state());
    let ends = interrupt_everywhere(Fake::old, false, |machine| drop(Executor::new(machine).run(change("fatal"))));
    assert!(ends.iter().all(|end| *end == Fake::old().state()));
}

#[test]
fn rollback_works_with_the_api_server_down_and_only_once() {
    let machine = changed();
    machine.effect("kube-apiserver", None).unwrap();
    assert_eq!(roll_back(&machine), Ok(Some(Undone::default())));
    assert_eq!(machine.state(), Fake::old().state());
    assert_eq!(roll_back(&machine), Ok(None));
}

#[test]
fn objects_wait_for_an_api_server_and_repairs_made_meanwhile_stay() {
    let machine = Fake::old();
    let steps = vec![Action::File(file("/cert", "new")), actions("new").pop().unwrap()];
    Executor::new(&machine).run(Change::new("test", steps, &[])).unwrap();
    machine.effect("kube-apiserver", None).unwrap();
    assert!(roll_back(&machine).unwrap().unwrap().awaits_api_server);
    assert_eq!([machine.get("/cert").unwrap(), machine.get("object").unwrap()], [b"old", b"new"]);
    ["/cert", "kube-apiserver"].iter().for_each(|name| machine.effect(name, Some(b"fix".to_vec())).unwrap());
    Executor::new(&machine).recover().unwrap();
    assert_eq!([machine.get("/cert").unwrap(), machine.get("object").unwrap()], [b"fix", b"old"]);
}

#[test]
fn undo_keeps_a_key_that_data_uses_and_an_etcd_that_has_moved_on() {
    let converted = Hold { path: "/etcd".to_owned(), condition: Condition::HasConvertedData("etcd".to_owned()) };
    let fatal = Change::new("test", actions("fatal"), &[new_keys(), converted]);
    let machine = Fake::old();
    machine.encrypted.set(true);
    assert_eq!(Executor::new(&machine).run(fatal).unwrap_err().undo.unwrap().kept.len(), 2);
    let running = ["etcd", "kube-apiserver", "kube-scheduler"].map(|name| machine.get(name).unwrap());
    assert_eq!(running, [b"new", b"new", b"old"]);
}

#[test]
fn an_interrupted_change_that_data_depends_on_is_finished() {
    let keyed = Change::new("test", actions("new"), &[new_keys()]);
    let machine = Fake::old();
    machine.effects_left.set(Some(15));
    Executor::new(&machine).run(keyed).unwrap_err();
    machine.effects_left.set(None);
    machine.encrypted.set(true);
    assert_eq!(Executor::new(&machine).recover(), Ok(Some(Recovered::Finished)));
    assert_eq!(machine.state(), changed().state());
}

#[test]
fn undo_sets_the_users_version_of_a_file_aside() {
    let machine = Fake::old();
    machine.effect("/policy", Some(b"broken".to_vec())).unwrap();
    let steps = vec![
        Action::File(FileChange { users: true, ..file("/policy", "broken") }),
        Action::Pods(vec![pod("etcd", "fatal")]),
    ];
    Executor::new(&machine).run(Change::new("test", steps.clone(), &[])).unwrap_err();
    assert_eq!([machine.get("/policy").unwrap(), machine.get("/policy.rejected").unwrap()], [&b"old"[..], b"broken"]);

    machine.effect("/policy", Some(b"other".to_vec())).unwrap();
    Executor::new(&machine).run(Change::new("test", steps, &[])).unwrap_err();
    assert_eq!(
        [machine.get("/policy.rejected").unwrap(), machine.get("/policy.rejected.2").unwrap()],
        [&b"broken"[..], b"other"]
    );
}

#[test]
fn a_journal_of_a_later_format_is_not_guessed_at() {
    let machine = Fake::old();
    machine.effect(PENDING, Some(br#"{"format": 3}"#.to_vec())).unwrap();
    assert_eq!(Executor::new(&machine).recover(), Err(Fault::Format));
}

#[test]
fn an_objects_patch_touches_only_what_changed() {
    let (before, after) = (json!({"data": {"a": "1", "b": "2"}, "x": 1}), json!({"x": 1, "y": [2]}));
    let change = ObjectChange { before: Some(before), after: Some(after), awaits_pods: false };
    assert_eq!(change.patch(), json!({"data": {"a": null, "b": null}, "y": [2]}));
}

#[test]
fn a_change_that_only_records_does_not_take_the_last_ones_place() {
    let machine = changed();
    let steps = vec![Action::File(FileChange::new("/var/lib/kubewright/record", 0o600, None, text("new")))];
    Executor::new(&machine).run(Change { only_records: true, ..Change::new("test", steps, &[]) }).unwrap();
    roll_back(&machine).unwrap();
    assert_eq!(machine.state(), Fake::old().state());
}

#[test]
fn contents_are_kept_once_and_only_while_a_change_names_them() {
    let machine = changed();
    let kept = machine.list(CONTENTS).unwrap();
    assert_eq!(kept.iter().map(|path| machine.get(path).unwrap()).collect::<Vec<_>>(), [b"new", b"old"]);
    machine.effect(&kept[1], Some(b"rot".to_vec())).unwrap();
    assert_eq!(roll_back(&machine), Err(Fault::Format));
    machine.effect(&kept[1], Some(b"old".to_vec())).unwrap();
    roll_back(&machine).unwrap();
    assert_eq!(machine.list(CONTENTS).unwrap(), [""; 0]);
}

#[test]
fn a_join_is_taken_back_only_once_its_member_has_left() {
    let node = json!({"name": "", "criSocket": "", "began": std::time::UNIX_EPOCH, "wasRegistered": false, "made": []});
    let member = json!({"peerUrl": "", "others": [], "certificatesDir": "", "criSocket": "", "pod": "", "dataDir": ""});
    let (node, member): (NewNode, NewMember) = serde_json::from_value(json!([node, member])).unwrap();
    let (machine, mut entry) = (Fake::old(), Entry::default());
    let executor = Executor::with_journal(&machine, Some(JOINING));
    for membership in [Membership::Node(node), Membership::Etcd(member)] {
        executor.note(&mut entry, Action::Join(membership)).unwrap();
    }
    assert_eq!(Executor::new(&machine).recover(), Ok(None), "no other command takes a join back");
    machine.effect("etcd", None).unwrap();
    assert!(executor.recover().is_err() && machine.get("kubelet").is_some());
    machine.effect("etcd", Some(Vec::new())).unwrap();
    executor.recover().unwrap();
    assert_eq!([machine.get("kubelet"), machine.get(JOINING)], [None, None]);
}
