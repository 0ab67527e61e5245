//! The new static Pods, on a snapshot of the live data.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use kubewright_catalog::Component;
use kubewright_host::process::Process;
use kubewright_host::{disk, etcd, system};
use kubewright_model::component::path_of;
use kubewright_model::journal::{Action, Change, Clients, Outcome};
use kubewright_model::node::endpoint_of;
use kubewright_model::sandbox::{Check, ETCD_DATA, Failure, Findings, Program, SNAPSHOT, Source, Volume};
use kubewright_model::settings::pod_flag;
use kubewright_model::stored::Stored;
use kubewright_model::{Reporter, Result};
use kubewright_planner::rehearsal::{Cast, Production, Surroundings, restarted};
use kubewright_planner::words::listed;
use kubewright_render::{POD_COMPONENTS, PodView, paths};

use super::{Future, PHASE};
use crate::access::{own_api, reachable_api};
use crate::node::images::Pull;
use crate::node::static_pod::containers;
use crate::sandbox::{self, Examiner, Images, Sandbox};
use crate::{etcd as live_etcd, local};

const SAMPLE: usize = 8;

/// A member that can give a snapshot.
struct Store {
    client: etcd::Client,
    status: etcd::Status,
}

struct Run<'a> {
    change: &'a Change,
    future: &'a Future,
    name: String,
    /// That of the release which wrote the data.
    etcd_image: String,
    reporter: &'a dyn Reporter,
}

pub(super) fn rehearse(change: &Change, future: &Future, reporter: &dyn Reporter) -> Result<Result<(), Failure>> {
    if restarted(change).is_empty() {
        return Ok(Ok(()));
    }
    let (began, mut sandbox) = (Instant::now(), Sandbox::open(reporter)?);
    reporter.step(PHASE, &format!("Trying {} beside what runs", listed(restarted(change).iter().map(|it| it.name()))));
    let store = find_store();
    let etcd_image = match etcd_image(store.as_ref().ok(), reporter) {
        Ok(image) => image,
        Err(failure) => return Ok(Err(failure)),
    };
    let run = Run { change, future, name: local::name()?, etcd_image, reporter };
    let mut empty_because =
        store.as_ref().err().map(|error| format!("etcd is out of reach ({})", error.full_message()));
    let mut outcome = Err(Failure::OutOfMemory);
    if let Some(store) = store.as_ref().ok().filter(|store| sandbox::fits(store.status.size.unsigned_abs())) {
        outcome = run.once(&mut sandbox, Some(store))?;
    }
    if matches!(outcome, Err(Failure::OutOfMemory)) {
        empty_because.get_or_insert("the data does not fit in the node's free memory".to_owned());
        outcome = run.once(&mut sandbox, None)?;
    }
    Ok(outcome.map(|findings| {
        let data = match &empty_because {
            Some(_) => "an empty store".to_owned(),
            None => format!("a copy of {} objects", findings.objects.values().sum::<usize>()),
        };
        let (seconds, mebibytes) = (began.elapsed().as_secs(), findings.peak_memory >> 20);
        reporter.step(PHASE, &format!("It works on {data} ({seconds} s, {mebibytes} MiB)"));
        empty_because
            .iter()
            .for_each(|why| reporter.warn(&format!("the rehearsal was on an empty store, since {why}")));
        if !findings.unproved.is_empty() {
            reporter.step(
                PHASE,
                &format!("Not proved, since the rehearsal has no network: {}", listed(&findings.unproved)),
            );
        }
    }))
}

impl Run<'_> {
    fn once(&self, sandbox: &mut Sandbox<'_>, store: Option<&Store>) -> Result<Result<Findings, Failure>> {
        let Production { mut script, unproved, lacks_helpers } = match self.produce(store.is_some()) {
            Ok(production) => production,
            Err(failure) => return Ok(Err(failure)),
        };
        script.memory = sandbox::memory_for(store.map_or(0, |store| store.status.size.unsigned_abs()));
        script.taken = system::sockets::listeners_besides(&self.live_processes());
        if store.is_some() {
            let unpacker = unpacker(&self.etcd_image, &script.programs);
            script.programs.insert(0, unpacker);
        }
        let feed = |input: &mut dyn io::Write| {
            store
                .iter()
                .try_for_each(|it| io::copy(&mut it.client.snapshot().map_err(io::Error::other)?, input).map(drop))
        };
        let outcome = sandbox.run(script, Some(&feed))?.and_then(|mut findings| {
            findings.unproved.extend(unproved);
            self.weigh(findings)
        });
        Ok(outcome.map_err(|failure| match failure {
            Failure::Program { name, cause, .. } if Component::from_name(&name).is_none() => Failure::Unable(cause),
            Failure::Program { name, cause, .. } if lacks_helpers && !cause.contains("flag") => {
                Failure::Unable(format!("without the other containers of its Pod, {name} says: {cause}"))
            }
            other => other,
        }))
    }

    fn produce(&self, has_data: bool) -> Result<Production, Failure> {
        let (disk, restarted) = (&*self.future.disk, restarted(self.change));
        let is_needed = |it: &Component| restarted.contains(it) || matches!(it, Component::Etcd | Component::ApiServer);
        let mut pods = BTreeMap::new();
        for component in POD_COMPONENTS.into_iter().filter(is_needed).filter(|it| disk.exists(&path_of(*it))) {
            pods.insert(component, disk.yaml_or_null(&path_of(component))?);
        }
        let own = pods.get(&Component::ApiServer).and_then(endpoint_of).unwrap_or_default();
        let node = Surroundings { disk, name: &self.name, address: &own.advertise_address };
        let client =
            |kubeconfig: &str, path: &str| Check::Client { kubeconfig: kubeconfig.to_owned(), path: path.to_owned() };
        let nodes = "/api/v1/nodes?limit=1";
        let mut checks =
            vec![client(paths::CONTROLLER_MANAGER_KUBECONFIG, nodes), client(paths::SCHEDULER_KUBECONFIG, nodes)];
        if has_data {
            let of_node = format!("/api/v1/pods?limit=1&fieldSelector=spec.nodeName%3D{}", self.name);
            checks.extend([client(paths::ADMIN_KUBECONFIG, nodes), client(paths::KUBELET_KUBECONFIG, &of_node)]);
            checks.extend(restarted.iter().map(|it| Check::Manifest(it.to_string())));
            // They are listed before the snapshot is taken, so it has their Pods.
            let keeps_tokens =
                self.change.actions().any(|it| matches!(it, Action::ReadBack(Outcome::Served(Clients::Tokens))));
            checks.extend(pod_tokens().filter(|_| keeps_tokens).map(Check::Token));
        }
        let addresses = system::addresses().unwrap_or_default();
        Cast { node, pods, etcd_image: self.etcd_image.clone(), addresses }.produce(self.future.files.clone(), checks)
    }

    /// What the live server fails too is no fault of the change.
    fn weigh(&self, findings: Findings) -> Result<Findings, Failure> {
        let server = own_api()
            .ok()
            .filter(|api| !findings.failed.is_empty() && api.without_retries(Duration::from_secs(5)).version().is_ok());
        let live = server.as_ref().and_then(|api| Examiner::of_live(api.server()).ok());
        for (check, answer) in &findings.failed {
            let is_old =
                live.as_ref().map_or(matches!(check, Check::Token(_) | Check::Serves(_)), |live| live.fails_too(check));
            if !is_old {
                let name =
                    if let Check::Manifest(name) = check { name.clone() } else { Component::ApiServer.to_string() };
                let event = if let Check::Manifest(_) = check {
                    "is no valid Pod".to_owned()
                } else {
                    format!("does not {check}")
                };
                return Err(Failure::Program { name, event, cause: answer.clone() });
            }
            if matches!(check, Check::List(_) | Check::Client { .. }) {
                self.reporter
                    .warn(&format!("the API server does not {check}, before this change or after it: {answer}"));
            }
        }
        Ok(findings)
    }

    fn live_processes(&self) -> Vec<u32> {
        let Ok(runtime) = local::runtime() else { return Vec::new() };
        let all = POD_COMPONENTS.into_iter().flat_map(|it| containers(&runtime, &self.name, it).unwrap_or_default());
        all.flat_map(|container| Process::all_of_container(&container.id)).map(|process| process.id).collect()
    }
}

/// The program that makes a lone member of the snapshot, for the etcd among `programs`.
pub(crate) fn unpacker(image: &str, programs: &[Program]) -> Program {
    let etcd = programs.first().map_or(&serde_json::Value::Null, |etcd| &etcd.pod);
    let mut words = Vec::from(["etcdutl", "snapshot", "restore", SNAPSHOT, "--data-dir", ETCD_DATA].map(str::to_owned));
    if let Some((name, peers)) = pod_flag(etcd, "name")
        .zip(pod_flag(etcd, "initial-advertise-peer-urls"))
        .filter(|(name, peers)| !format!("{name}{peers}").contains('$'))
    {
        let cluster = Vec::from_iter(peers.split(',').map(|url| format!("{name}={url}"))).join(",");
        words.extend([
            format!("--name={name}"),
            format!("--initial-advertise-peer-urls={peers}"),
            format!("--initial-cluster={cluster}"),
        ]);
    }
    let volumes = vec![Volume::new("/scratch", Source::Scratch(String::new()))];
    Program {
        name: "etcdutl".to_owned(),
        image: image.to_owned(),
        words,
        working_dir: "/scratch".to_owned(),
        volumes,
        ..Program::default()
    }
}

/// The files of some running Pods' tokens.
pub(crate) fn pod_tokens() -> impl Iterator<Item = String> {
    let inside = |folder: std::path::PathBuf| disk::list(folder).unwrap_or_default();
    let pods = inside(format!("{}/pods", paths::KUBELET_DIR).into()).into_iter();
    let volumes = pods.flat_map(move |pod| inside(pod.join("volumes/kubernetes.io~projected")));
    volumes.map(|volume| volume.join("token").display().to_string()).filter(|path| disk::exists(path)).take(SAMPLE)
}

fn find_store() -> Result<Store> {
    let client = live_etcd::Cluster::of_this_node()?.with_patience(Duration::from_secs(2)).client()?;
    let status = kubewright_model::Context::context(client.status(), "cannot ask etcd for its size")?;
    Ok(Store { client, status })
}

/// With an external etcd the node may have none, and then gets the one that kubeadm would run.
fn etcd_image(store: Option<&Store>, reporter: &dyn Reporter) -> Result<String, Failure> {
    let own = PodView::new(Component::Etcd, &local::read_repairable(&path_of(Component::Etcd))?).image;
    let is_here = |image: &String| local::runtime().is_ok_and(|runtime| runtime.has_image(image).unwrap_or(false));
    if let Some(image) =
        Some(own).filter(is_here).or_else(|| Images::any_etcd(store.map(|it| it.status.version.as_str())))
    {
        return Ok(image);
    }
    let Stored { cluster, .. } = Stored::read(&reachable_api(Duration::ZERO)?)?;
    let release = store.map(|it| it.status.version.as_str());
    let image = format!("{}/etcd:{}-0", cluster.image_repository, release.unwrap_or("3.5.21"));
    let pull = Pull { policy: "IfNotPresent", serial: None, phase: PHASE };
    let failures = pull.images(&local::runtime()?, std::slice::from_ref(&image), reporter)?;
    failures.first().map_or(Ok(image), |why| Err(Failure::Unable(format!("the node has no image of etcd: {why}"))))
}
