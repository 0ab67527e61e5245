//! Three control planes in a restore or a recovery. A member's data is one file, which says whose it is.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use kubewright_config::inventory::Role;
use kubewright_executor::restore::{self, Site, staged_data};
use kubewright_fleet::backups::Source;
use kubewright_fleet::restore::Options;
use kubewright_model::backup::{Header, Proof, Record, SnapshotFacts};
use kubewright_model::files::{Content, Files};
use kubewright_model::restore::{Intent, Progress, Seat, Staged};
use kubewright_planner::cluster::{Backups, Request, Restoring};
use kubewright_planner::restore::Standing;
use kubewright_render::{POD_COMPONENTS, paths};
use serde_json::{Value, json};

use crate::MemoryDisk;
use crate::wire::{Hosts, member_facts, operate};

const FOLDER: &str = "/var/lib/etcd";
const DATA: &str = "/var/lib/etcd/member/db";
const BACKUP: &str = "backup";

#[derive(Debug, Clone, Default)]
pub struct Disaster {
    disks: BTreeMap<String, MemoryDisk>,
    /// The data that each running member started on.
    running: BTreeMap<String, Value>,
    pub off: BTreeSet<String>,
    /// After so many effects the host that is at work loses its power, and the operator is killed.
    pub effects_left: Option<usize>,
    /// That host.
    pub struck: Option<String>,
    pub has_had_two_writers: bool,
}

struct AtWork<'a>(RefCell<&'a mut Disaster>, &'a str);

impl Disaster {
    /// Its members have these revisions.
    pub fn new(revisions: [i64; 3]) -> Self {
        let (mut it, names) = (Self::default(), ["node1", "node2", "node3"]);
        for (name, revision) in names.into_iter().zip(revisions) {
            POD_COMPONENTS.iter().for_each(|pod| it.put(name, &paths::manifest(pod.name()), Some(json!({}))));
            it.put(name, DATA, Some(json!({"cluster": "first", "members": names, "revision": revision})));
            it.boot(name);
        }
        it
    }

    pub fn cut_power(&mut self, name: &str) {
        self.running.remove(name);
        self.off.insert(name.to_owned());
    }

    /// Its kubelet starts whatever has a manifest.
    pub fn boot(&mut self, name: &str) {
        self.off.remove(name);
        let data = self.data_of(name).filter(|_| self.disks[name].exists(&paths::manifest("etcd")));
        self.running.extend(data.map(|data| (name.to_owned(), data)));
        self.has_had_two_writers |= self.writers().len() > 1;
    }

    /// The revision of each etcd that takes writes, with the number of its members that run.
    pub fn writers(&self) -> BTreeSet<(i64, usize)> {
        let quorum = |data: &Value| {
            let alike = Vec::from_iter(self.running.values().filter(|it| it["cluster"] == data["cluster"]));
            let revision = alike.iter().filter_map(|it| it["revision"].as_i64()).max()?;
            (alike.len() > data["members"].as_array()?.len() / 2).then_some((revision, alike.len()))
        };
        self.running.values().filter_map(quorum).collect()
    }

    /// Whether the host still has, anywhere, the data that it began with.
    pub fn keeps_first_data(&self, name: &str) -> bool {
        self.disks[name].paths_under(FOLDER).iter().any(|path| self.disks[name].text(path).contains("\"first\""))
    }

    pub fn runs_control_plane(&self, name: &str) -> bool {
        POD_COMPONENTS.iter().all(|pod| self.disks[name].exists(&paths::manifest(pod.name())))
    }

    /// Of a backup at revision 1.
    pub fn restore(&mut self) -> Result<()> {
        let source = Source { name: BACKUP.to_owned(), store: None, identity: Default::default() };
        Ok(operate(self, [3, 3], |operator| kubewright_fleet::restore::restore(operator, &source, options()))
            .map(drop)?)
    }

    pub fn recover(&mut self) -> Result<()> {
        Ok(operate(self, [3, 3], |operator| kubewright_fleet::restore::recover(operator, options())).map(drop)?)
    }

    fn data_of(&self, name: &str) -> Option<Value> {
        serde_json::from_str(&self.disks[name].text(DATA)).ok()
    }

    fn put(&mut self, name: &str, path: &str, value: Option<Value>) {
        let content = value.map(|value| value.to_string().into());
        self.disks.entry(name.to_owned()).or_default().write(path, content, 0o600, SystemTime::UNIX_EPOCH);
    }

    fn standing(&self, name: &str) -> Result<Standing> {
        let members = self.disks.keys().map(|name| (name.clone(), name.clone())).collect();
        let has_quorum = |data: &Value| {
            self.running.values().filter(|it| it["cluster"] == data["cluster"]).count()
                > data["members"].as_array().map_or(0, Vec::len) / 2
        };
        Ok(Standing {
            seat: Seat { node: name.to_owned(), peer_url: name.to_owned(), ..Seat::default() },
            has_data: self.data_of(name).is_some(),
            has_quorum: self.running.get(name).is_some_and(has_quorum),
            progress: Progress::read(&self.disks[name])?,
            members,
            ..Standing::default()
        })
    }
}

fn options() -> Options<'static> {
    Options {
        confirmed: true,
        skips_proof: true,
        dead: &[],
        is_etcd_restored: false,
        wanted: None,
        now: Timestamp::UNIX_EPOCH,
    }
}

impl Hosts for Disaster {
    fn answer(&mut self, host: &str, request: Request) -> Result<Value> {
        ensure!(!self.off.contains(host) && self.struck.is_none(), "it does not answer");
        let header =
            Header { kubernetes: "v1.34.3".to_owned(), snapshot: Some(SnapshotFacts::default()), ..Header::default() };
        Ok(match request {
            Request::Survey { .. } => json!(member_facts(host, Role::ControlPlane)),
            Request::Backups(Backups::List) => json!([Record { name: BACKUP.to_owned(), ..Record::default() }]),
            Request::Backups(Backups::Read(_)) => json!(Content(Vec::new())),
            Request::Backups(Backups::Examine { .. }) => json!((header, Proof::Untried)),
            Request::Restoring(Restoring::Look { .. }) => json!(self.standing(host)?),
            Request::Restoring(Restoring::Listen(urls)) => {
                json!(Vec::from_iter(urls.keys().filter(|it| self.running.contains_key(*it))))
            }
            Request::Restoring(Restoring::Advance { intent, step, seed }) => {
                json!(restore::advance(&AtWork(RefCell::new(self), host), &intent, step, host, seed.as_deref())?)
            }
            Request::Lock | Request::Backups(_) => Value::Null,
            _ => bail!("a restore has no need of that"),
        })
    }
}

impl AtWork<'_> {
    fn effect(&self, act: impl FnOnce(&mut Disaster, &str)) -> Result<()> {
        let world = &mut **self.0.borrow_mut();
        if world.effects_left == Some(0) {
            (world.effects_left, world.struck) = (None, Some(self.1.to_owned()));
            world.cut_power(self.1);
            bail!("the power has gone");
        }
        world.effects_left = world.effects_left.map(|left| left - 1);
        act(world, self.1);
        Ok(())
    }

    fn on_disk(&self, act: impl FnOnce(&mut MemoryDisk)) -> Result<()> {
        self.effect(|world, name| act(world.disks.entry(name.to_owned()).or_default()))
    }
}

impl Site for AtWork<'_> {
    type Error = anyhow::Error;

    fn read(&self, path: &str) -> Result<Option<Content>> {
        Ok(self.0.borrow().disks[self.1].content(path)?)
    }

    fn write(&self, path: &str, content: Option<&Content>, mode: u32) -> Result<()> {
        self.on_disk(|disk| disk.write(path, content.cloned(), mode, SystemTime::UNIX_EPOCH))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        ensure!(!Site::exists(self, to), "{to} is in the way");
        self.on_disk(|disk| disk.move_all(from, Some(to)))
    }

    fn exists(&self, path: &str) -> bool {
        self.0.borrow().disks[self.1].exists(path)
    }

    fn remove_folder(&self, path: &str) -> Result<()> {
        self.on_disk(|disk| disk.move_all(path, None))
    }

    fn write_owned(&self, path: &str, content: &Content, mode: u32, _: [u32; 2]) -> Result<()> {
        self.write(path, Some(content), mode)
    }

    fn stage(&self, intent: &Intent) -> Result<Staged> {
        let (own, seats) =
            (self.0.borrow().data_of(self.1), Vec::from_iter(intent.seats.iter().map(|seat| &seat.node)));
        let (members, revision) = match intent.backup {
            Some(_) => (json!(seats), Some(1)),
            None => (json!([self.1]), own.context("it has no data")?["revision"].as_i64()),
        };
        let data = json!({"cluster": [json!(intent.id()), members.clone()], "members": members, "revision": revision});
        self.effect(|world, name| world.put(name, &format!("{}/member/db", staged_data(FOLDER)), Some(data)))?;
        Ok(Staged { data_dir: FOLDER.to_owned(), revision, files: Vec::new() })
    }

    fn stop_control_plane(&self) -> Result<()> {
        self.effect(|world, name| drop(world.running.remove(name)))
    }

    fn await_etcd(&self, _: &Intent) -> Result<()> {
        self.effect(Disaster::boot)
    }

    fn await_control_plane(&self) -> Result<()> {
        self.effect(Disaster::boot)
    }

    fn join_etcd(&self, _: &Intent, seed: &str) -> Result<()> {
        let data = self.0.borrow().running.get(seed).cloned().context("the seed does not serve")?;
        self.effect(|world, name| world.put(name, DATA, Some(data)))
    }
}
