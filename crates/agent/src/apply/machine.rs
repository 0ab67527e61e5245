//! The real node, as the journal's executor acts on it.

use std::cell::{OnceCell, RefCell};
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::Documents;
use kubewright_executor::{Event, Machine};
use kubewright_host::cri::Runtime;
use kubewright_host::kube::Api;
use kubewright_host::{disk, poll, systemd};
use kubewright_model::backup::{ENDING, Reason, Record};
use kubewright_model::files::{Content, Files};
use kubewright_model::journal::{Action, Condition, KeyChange};
use kubewright_model::places::CONTENTS;
use kubewright_model::{Error, Reporter, Result, encryption};
use kubewright_render::paths;

use super::clients::Served;
use super::{join, objects, pods, read_back};
use crate::access::reachable_api;
use crate::disk::ThisDisk;
use crate::etcd::EtcdData;
use crate::local;
use crate::node::kubelet;
use crate::node::static_pod::running_container;
use crate::node::watch::{Probe, Watch};

const API_PATIENCE: Duration = Duration::from_secs(30);
const KUBELET_LIMIT: Duration = Duration::from_secs(120);
/// The kubelet calls itself healthy before it has started the parts that can still make it exit.
const KUBELET_SETTLES: Duration = Duration::from_secs(4);

pub(crate) struct ThisNode<'a> {
    documents: &'a Documents,
    pub reporter: &'a dyn Reporter,
    /// Found on first use, since steps that only write files must work whatever state the node is in.
    identity: OnceCell<(String, Runtime)>,
    api: RefCell<Option<Api>>,
    served: OnceCell<Served>,
    /// Its steps are no news, since they only record the node as it is.
    pub only_records: bool,
    /// The backup that it has made, which is yet to be proven.
    pub backup: RefCell<Option<Record>>,
    /// For a host whose kubelet has no certificate yet.
    name: Option<&'a str>,
}

impl<'a> ThisNode<'a> {
    pub fn new(documents: &'a Documents, reporter: &'a dyn Reporter) -> Self {
        Self {
            documents,
            reporter,
            identity: OnceCell::new(),
            api: RefCell::default(),
            served: OnceCell::new(),
            only_records: false,
            backup: RefCell::default(),
            name: None,
        }
    }

    #[must_use]
    pub fn named(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// The node's name and its container runtime.
    pub fn identity(&self) -> Result<(&str, &Runtime)> {
        let (name, runtime) = match self.identity.get() {
            Some(known) => known,
            None => {
                let (runtime, name) =
                    (local::runtime()?, self.name.map_or_else(local::name, |name| Ok(name.to_owned()))?);
                self.identity.get_or_init(|| (name, runtime))
            }
        };
        Ok((name, runtime))
    }

    /// Notices from now on if the kubelet or one of `pods` fails.
    pub fn watch(&self, pods: Vec<Component>) -> Result<Watch<'_>> {
        let (name, runtime) = self.identity()?;
        Ok(Watch::new(runtime, name, self.documents, self.reporter).only(pods))
    }

    /// What was served when this was first asked, which must be before the first step.
    pub fn served_before(&self) -> &Served {
        self.served.get_or_init(|| Served::now(self))
    }

    /// Whether the kubelet calls itself healthy now.
    pub fn kubelet_is_healthy(&self) -> bool {
        local::read_yaml(paths::KUBELET_CONFIG)
            .and_then(|config| Probe::of_kubelet(&config))
            .is_ok_and(|probe| probe.is_none_or(|it| it.ask().is_ok()))
    }

    fn back_up_etcd(&self, path: &str) -> Result<()> {
        let name = Some(paths::file_name(path).to_owned()).filter(|name| name.ends_with(ENDING) && !disk::exists(path));
        self.backup.replace(Some(crate::backup::before_change(Reason::Upgrade, name, true, self.reporter)?));
        Ok(())
    }

    pub fn restart_kubelet(&self) -> Result<()> {
        let mut watch = self.watch(Vec::new())?;
        kubelet::start(self.reporter)?;
        if !kubelet::is_managed() {
            return Ok(());
        }
        let probe = Probe::of_kubelet(&local::read_repairable(paths::KUBELET_CONFIG)?)?;
        let mut healthy_since = None;
        watch.until("the kubelet", KUBELET_LIMIT, || {
            let before = healthy_since.take();
            probe.as_ref().map_or(Ok(()), Probe::ask)?;
            let pid = systemd::unit(kubelet::UNIT).ok().and_then(|unit| unit.pid).ok_or("it is not running")?;
            let (_, settled) = *healthy_since
                .insert(before.filter(|(old, _)| *old == pid).unwrap_or((pid, poll::Deadline::after(KUBELET_SETTLES))));
            if settled.has_passed() { Ok(()) } else { Err("to see that it stays up".to_owned()) }
        })
    }

    /// Whether there is data that the old keys cannot read, or may be at any moment. When in doubt, there is.
    pub fn needs_new_keys(&self, KeyChange { before, after }: &KeyChange) -> bool {
        if after.lacking_in(before).is_empty() {
            return false;
        }
        let (component, manifest) = (Component::ApiServer, paths::manifest(Component::ApiServer.name()));
        let pod = pods::manifest_or_staged(&manifest);
        // One that answers but is not ready may be writing all the same.
        let is_up = || {
            self.identity().is_ok_and(|(name, runtime)| running_container(runtime, name, component).is_some())
                && pods::listens(&pod)
        };
        if !after.unreadable_by(before).is_empty() && is_up() && !read_back::has_refused_its_keys(&pod) {
            return true;
        }
        encryption::keys_in_use(&pod, &EtcdData).map_or(true, |in_use| !before.reads_all(after, &in_use))
    }

    fn api(&self) -> Result<Api> {
        let known = self.api.borrow().clone();
        let api = known.map_or_else(|| reachable_api(API_PATIENCE), Ok)?.with_patience(API_PATIENCE);
        Ok(self.api.borrow_mut().insert(api).clone())
    }
}

impl Machine for ThisNode<'_> {
    type Error = Error;

    fn read(&self, path: &str) -> Result<Option<Content>> {
        ThisDisk.content(path)
    }

    fn write(&self, path: &str, content: Option<&Content>, mode: u32) -> Result<()> {
        if path.starts_with(CONTENTS) {
            // Its names are digests of secrets.
            disk::create_folder(CONTENTS, 0o700)?;
        }
        Ok(content.map_or_else(|| disk::remove(path).map(drop), |content| disk::write(path, &content.0, mode))?)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        Ok(disk::rename(from, to)?)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        ThisDisk.children(folder)
    }

    fn perform(&self, action: &Action) -> Result<()> {
        match action {
            // It is a change of the mode alone, which the executor has passed over.
            Action::File(file) if file.before == file.after => self.write(&file.path, file.after.as_ref(), file.mode),
            Action::File(_) | Action::Join(_) => Ok(()),
            Action::BackUpEtcd(path) => self.back_up_etcd(path),
            Action::Kubelet(_) => self.restart_kubelet(),
            Action::Pods(changes) => {
                self.api.take();
                pods::replace(self, changes)
            }
            Action::Object(object) => objects::put(&self.api()?, object, self.reporter),
            Action::ReadBack(outcome) => read_back::confirm(self, outcome),
            Action::Leave(membership) => join::leave(membership, self.reporter),
        }
    }

    fn is_done(&self, action: &Action) -> bool {
        matches!(action, Action::Pods(changes) if changes.iter().all(|pod| pods::is_current(self, pod)))
    }

    fn reaches_cluster(&self) -> bool {
        self.api().is_ok()
    }

    fn is_met(&self, condition: &Condition, action: &Action) -> bool {
        match condition {
            Condition::DataNeedsKeys(keys) => self.needs_new_keys(keys),
            Condition::HasConvertedData(name) => {
                action.pods().iter().any(|pod| pod.name == *name && pods::comes_to_run(self, pod))
            }
        }
    }

    fn undoing<T>(&self, work: impl FnOnce() -> T) -> T {
        poll::uninterrupted(work)
    }

    fn tell(&self, event: Event<'_>) {
        match event {
            Event::Step { action, .. } if self.only_records => self.reporter.detail(&action.to_string()),
            Event::Step { number, of, action } => self.reporter.step(&format!("{number}/{of}"), &action.to_string()),
            Event::Failed(cause) => self.reporter.warn(&format!("undoing the change, because: {cause}")),
            Event::Undoing(action) => self.reporter.step("undo", &action.to_string()),
            Event::SetAside { path, to } => {
                self.reporter.warn(&format!("{path} has its earlier content again; yours is in {to}"))
            }
        }
    }
}
