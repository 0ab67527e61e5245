//! A command's hold on a cluster's hosts. Each is known by its place in the list.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::OnceLock;

use kubewright_config::inventory::{Host, Role};
use kubewright_model::parallel::at_most;
use kubewright_model::{Activity, Context, Error, Reporter, Result};
use kubewright_planner::cluster::{Admin, ClusterFacts, HostFacts, Refusal, Request, Section, misplaced};
use kubewright_planner::procedure::Fault;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::pool::{Connect, HOSTS_AT_ONCE, Listener, Pool};
use crate::wire::Envelope;

pub struct Operator<'a> {
    hosts: Vec<Host>,
    places: HashMap<String, usize>,
    control_planes: Vec<usize>,
    pool: Pool<'a>,
    detour: OnceLock<String>,
    is_interrupted: &'a (dyn Fn() -> bool + Sync),
    pub reporter: &'a dyn Reporter,
}

impl<'a> Operator<'a> {
    /// It contacts no host yet. Each has its ssh settings in full.
    pub fn new(
        hosts: Vec<Host>,
        connector: &'a dyn Connect,
        is_interrupted: &'a (dyn Fn() -> bool + Sync),
        reporter: &'a dyn Reporter,
    ) -> Self {
        let (places, control_planes, pool, detour) =
            (HashMap::new(), Vec::new(), Pool::new(connector), OnceLock::new());
        let mut operator = Self { hosts: Vec::new(), places, control_planes, pool, detour, is_interrupted, reporter };
        for host in hosts {
            operator.add(host);
        }
        operator
    }

    /// Gives the place of a host that the list lacked.
    pub fn add(&mut self, host: Host) -> usize {
        let place = self.hosts.len();
        self.places.insert(host.name.clone(), place);
        self.control_planes.extend(host.is_control_plane().then_some(place));
        self.hosts.push(host);
        self.pool.add_slot();
        place
    }

    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    pub fn name(&self, place: usize) -> &str {
        &self.hosts[place].name
    }

    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }

    pub fn control_planes(&self) -> &[usize] {
        &self.control_planes
    }

    pub fn everyone(&self) -> Vec<usize> {
        (0..self.hosts.len()).collect()
    }

    /// Asks one host, and passes on what it says meanwhile.
    pub fn ask<T: DeserializeOwned>(&self, place: usize, request: Request) -> Result<T, Fault> {
        self.ask_with(place, request, None, &|activity| self.tell(place, activity))
    }

    pub fn tell(&self, place: usize, activity: Activity<'_>) {
        self.reporter.host(self.name(place), activity);
    }

    /// [`Operator::ask`], with a file to follow the request, and another listener.
    pub fn ask_with<T: DeserializeOwned>(
        &self,
        place: usize,
        request: Request,
        payload: Option<&Path>,
        listener: Listener<'_>,
    ) -> Result<T, Fault> {
        let open = |path: &Path| {
            File::open(path)
                .and_then(|file| Ok((file.metadata()?.len(), file)))
                .context(format!("cannot read {}", path.display()))
        };
        let (size, file) = payload.map(open).transpose()?.unzip();
        let host = &self.hosts[place];
        let envelope = Envelope {
            host: host.name.clone(),
            detour: self.detour.get().cloned(),
            payload: size.unwrap_or(0),
            request,
        };
        let answer = self.pool.with_session(place, host, |session| session.call(&envelope, file, listener))?;
        // serde's message may quote a secret.
        T::deserialize(answer).map_err(|_| Fault::Failed("its answer cannot be read".to_owned()))
    }

    /// Asks a control plane to act for the cluster.
    pub fn admin<T: DeserializeOwned>(&self, place: usize, request: Admin) -> Result<T> {
        self.ask(place, Request::Admin(request)).map_err(|fault| self.failure(place, &fault))
    }

    /// Does `work` for several hosts at a time, and gives the results in their order.
    pub fn each<T: Send>(&self, places: &[usize], work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        at_most(HOSTS_AT_ONCE, places, |place| work(*place))
    }

    /// [`Operator::each`], which fails with every host's fault under `heading`. After an interrupt no further host starts.
    pub fn all<T: Send>(
        &self,
        places: &[usize],
        heading: &str,
        work: impl Fn(usize) -> Result<T, Fault> + Sync,
    ) -> Result<Vec<T>> {
        let answers = self.each(places, |place| self.proceed().ok().map(|()| work(place)));
        let mut faults = Section::default();
        for (place, answer) in places.iter().zip(&answers) {
            answer
                .iter()
                .filter_map(|it| it.as_ref().err())
                .for_each(|it| faults.add(self.name(*place), it.reason(), &Value::Null));
        }
        if !faults.groups.is_empty() {
            return Err(Error::new(faults.lines().fold(format!("{heading}:"), |text, line| format!("{text}\n{line}"))));
        }
        let answers: Option<Vec<_>> = answers.into_iter().map(|answer| answer?.ok()).collect();
        answers.map_or_else(|| self.proceed().and(Err(Error::Interrupted)), Ok)
    }

    pub fn failure(&self, place: usize, fault: &Fault) -> Error {
        Error::new(format!("{}: {}", self.name(place), fault.reason()))
    }

    /// Fails at this safe point if the user has interrupted, or if another operator could have taken over.
    pub fn proceed(&self) -> Result<()> {
        if (self.is_interrupted)() {
            return Err(Error::Interrupted);
        }
        let lost = self.control_planes.iter().find(|place| self.pool.has_lost_lock(**place));
        lost.map_or(Ok(()), |place| {
            Err(Error::new(format!("the connection to {} has ended, and the lock with it", self.name(*place))))
        })
    }

    /// Keeps other operators off these control planes until this one ends, however it ends. They are taken in the
    /// order of their names, so that of two operators one wins.
    pub fn lock(&self, places: impl IntoIterator<Item = usize>) -> Result<()> {
        let mut order = Vec::from_iter(places);
        order.sort_by_key(|place| self.name(*place));
        for place in order {
            self.ask::<()>(place, Request::Lock).map_err(|fault| Error::new(fault.reason()))?;
            self.pool.slot(place).is_locked = true;
        }
        Ok(())
    }

    /// Locks every control plane, once all have answered.
    pub fn lock_all(&self) -> Result<()> {
        self.all(&self.control_planes, "not every control plane answers, so nothing was changed", |place| {
            self.pool.with_session(place, &self.hosts[place], |_| Ok(()))
        })?;
        self.lock(self.control_planes.iter().copied())
    }

    /// The facts of every host, unless one does not answer or is not what the list says.
    pub fn survey(&self, waits: bool) -> Result<Vec<HostFacts>> {
        let heading =
            "not every host answers, so nothing was changed; `node remove NAME --dead` is for one that is gone";
        let facts = self.all(&self.everyone(), heading, |place| self.ask(place, Request::Survey { waits }))?;
        Refusal::require_none(&misplaced(self.hosts.iter().zip(&facts))).map(|()| facts)
    }

    /// The control planes that are nodes, by facts in the order of the hosts.
    pub fn members<'f>(&self, facts: impl IntoIterator<Item = Option<&'f HostFacts>>) -> Vec<usize> {
        let is_one = |facts: Option<&HostFacts>| {
            facts.and_then(HostFacts::member).is_some_and(|it| it.role == Role::ControlPlane)
        };
        facts.into_iter().enumerate().filter(|(_, facts)| is_one(*facts)).map(|(place, _)| place).collect()
    }

    /// The first of `control_planes` that reaches an API server, and the cluster as it sees it.
    pub fn lead(&self, control_planes: &[usize]) -> Result<(usize, ClusterFacts)> {
        let mut first_error = None;
        for place in control_planes {
            match self.admin::<ClusterFacts>(*place, Admin::Cluster) {
                Ok(cluster) => {
                    cluster.detour.iter().for_each(|url| drop(self.detour.set(url.clone())));
                    return Ok((*place, cluster));
                }
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| Error::new("no control plane that answers is a node of a cluster")))
    }

    /// The name under which [`Operator::install`] would copy the program, if the host was found to lack it.
    pub fn lacking(&self, place: usize) -> Option<String> {
        self.pool.slot(place).lacking.clone()
    }

    /// Gives the host the program, with which `rollback` works there.
    pub fn install(&self, place: usize) -> Result<(), Fault> {
        let Some(name) = self.lacking(place) else { return Ok(()) };
        let path: String = self.ask(place, Request::Install(name))?;
        self.reporter.step(self.name(place), &format!("Copied kubewright to {path}"));
        self.pool.slot(place).lacking = None;
        Ok(())
    }
}
