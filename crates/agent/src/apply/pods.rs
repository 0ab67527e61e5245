//! Restarts static Pods.
//!
//! A manifest that is simply overwritten makes the kubelet back off for 10 s or more while the old Pod ends. So the old
//! one is taken away first, and the new one put in its place once the kubelet has finished with the old Pod. No request
//! is cut short. The new manifest waits under a hidden name meanwhile, so that a full disk stops nothing that runs.

use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use kubewright_catalog::{Component, PathRole};
use kubewright_executor::Machine;
use kubewright_host::cri::{self, Container, Runtime};
use kubewright_host::{disk, poll};
use kubewright_model::journal::{Action, Change, PodChange};
use kubewright_model::node::{endpoint_of, static_pod_name};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::observed::startup_timeout;
use kubewright_model::settings::pod_images;
use kubewright_model::{Context, Error, Result};
use kubewright_planner::departure::changes_settings;
use kubewright_render::{PodView, paths};
use serde_json::Value;

use super::draining::Draining;
use super::machine::ThisNode;
use super::{held_address, leader};
use crate::disk::ThisDisk;
use crate::local;
use crate::node::images;
use crate::node::kubelet;
use crate::node::static_pod::{self, is_newer, running_container};
use crate::node::watch::{Probe, Watch};

const DEFAULT_GRACE_SECONDS: u64 = 30;
const DEFAULT_STARTUP: Duration = Duration::from_secs(240);
/// How much longer than it should the kubelet may take, before it counts as stuck.
const SLACK: Duration = Duration::from_secs(20);
/// The kubelet lets go of a Pod only after its next look at the runtime, which it takes once a second. It may have
/// cleared the Pod's folder before that, and shows no later sign.
const LETS_GO: Duration = Duration::from_millis(1600);

/// Makes sure, before anything stops, that the new Pods have a kubelet and their images.
pub(super) fn prepare(change: &Change, node: &ThisNode<'_>) -> Result<()> {
    if change.pods().next().is_some()
        && kubelet::is_stopped()
        && !change.actions().any(|step| matches!(step, Action::Kubelet(_)))
    {
        return Err(Error::with_help(
            "the kubelet is not running, so no Pod could restart and nothing was done",
            "see `journalctl -u kubelet`",
        ));
    }
    fetch_images(change, node)
}

/// Pulls the images that the node lacks for the new Pods.
pub(super) fn fetch_images(change: &Change, node: &ThisNode<'_>) -> Result<()> {
    let pods: Vec<_> = change.pods().map(PodChange::wanted).collect();
    let images: Vec<_> = pods.iter().flat_map(pod_images).map(str::to_owned).collect();
    if images.is_empty() {
        return Ok(());
    }
    images::require(node.identity()?.1, &images, "images", node.reporter)
}

pub(super) fn replace(node: &ThisNode<'_>, pods: &[PodChange]) -> Result<()> {
    for pod in pods {
        node.write(&staged(&pod.manifest.path), pod.manifest.after.as_ref(), pod.manifest.mode)?;
    }
    // etcd outlives its API server, and is healthy before that starts again.
    let (etcd, others): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| component(pod) == Component::Etcd);
    let has_server = pods.iter().any(|pod| component(pod) == Component::ApiServer);
    has_server.then(held_address::hold);
    let outcome = stop(node, &others)
        .and_then(|()| stop(node, &etcd))
        .and_then(|()| start(node, &etcd))
        .and_then(|()| start(node, &others));
    // Whatever went wrong, no manifest stays away.
    let restored = pods.iter().try_for_each(put_in_place);
    let restarted = if outcome.is_err() && kubelet::is_stopped() {
        poll::uninterrupted(|| kubelet::start(node.reporter))
    } else {
        Ok(())
    };
    has_server.then(held_address::release);
    outcome.and(restored).and(restarted)
}

fn stop(node: &ThisNode<'_>, pods: &[&PodChange]) -> Result<()> {
    if pods.is_empty() {
        return Ok(());
    }
    let (name, runtime) = node.identity()?;
    let names: Vec<_> = pods.iter().map(|pod| static_pod_name(component(pod), name)).collect();
    let sandboxes = || -> Result<Vec<_>> {
        let all = runtime.sandboxes().context("cannot list the node's Pods")?;
        Ok(all.into_iter().filter(|sandbox| sandbox.namespace == NAMESPACE && names.contains(&sandbox.name)).collect())
    };
    let folders: Vec<_> =
        sandboxes()?.iter().map(|sandbox| format!("{}/pods/{}", paths::KUBELET_DIR, sandbox.uid)).collect();
    let grace = pods
        .iter()
        .filter_map(|pod| local::read_yaml(&pod.manifest.path).ok()?["spec"]["terminationGracePeriodSeconds"].as_u64())
        .max();
    let grace = Duration::from_secs(grace.unwrap_or(DEFAULT_GRACE_SECONDS).min(3600));
    let server = pods.iter().find(|pod| component(pod) == Component::ApiServer);
    let mut draining =
        server.and_then(|pod| Draining::prepare(runtime, name, &local::read_yaml(&pod.manifest.path).ok()?));
    for pod in pods {
        disk::remove(&pod.manifest.path)?;
    }
    let status = format!(
        "waiting for {} to finish its work and stop",
        pods.iter().map(|pod| pod.name.as_str()).collect::<Vec<_>>().join(" and ")
    );
    let has_ended = || -> Result<_> {
        node.reporter.progress(&status);
        draining.iter_mut().for_each(|server| server.end_if_done(runtime));
        Ok(running(runtime, name, pods)?.is_empty().then_some(()))
    };
    let mut let_go = None;
    let is_cleared = || {
        let is_due = let_go.get_or_insert_with(|| poll::Deadline::after(LETS_GO)).has_passed();
        Ok::<_, Error>((is_due && !folders.iter().any(disk::exists)).then_some(()))
    };
    if !kubelet::is_stopped()
        && poll::until(grace + SLACK, has_ended)?.is_some()
        && poll::until(SLACK, is_cleared)?.is_some()
    {
        // A manifest that comes back unchanged is the same Pod, and the kubelet would back off from its ended containers.
        sandboxes()?.iter().for_each(|sandbox| drop(runtime.remove_sandbox(&sandbox.id)));
        return Ok(());
    }
    // A kubelet that has not seen an API server since it started lets go of no Pod. A new one does not know of it.
    kubelet::stop()?;
    for container in running(runtime, name, pods)? {
        runtime.stop_container(&container.id, grace).context(format!("cannot stop {}", container.name))?;
    }
    sandboxes()?
        .iter()
        .try_for_each(|sandbox| runtime.stop_sandbox(&sandbox.id).context(format!("cannot stop {}", sandbox.name)))
}

fn start(node: &ThisNode<'_>, pods: &[&PodChange]) -> Result<()> {
    let (mut watch, since) = (node.watch(pods.iter().map(|pod| component(pod)).collect())?, SystemTime::now());
    let elects = pods.iter().any(|pod| component(pod) == Component::ControllerManager);
    if elects {
        leader::release(node.identity()?.0);
    }
    pods.iter().copied().try_for_each(put_in_place)?;
    if !pods.is_empty() && kubelet::is_stopped() {
        kubelet::start(node.reporter)?;
    }
    for pod in pods.iter().filter(|pod| pod.manifest.after.is_some()) {
        await_health(node, &mut watch, pod, since)?;
    }
    // The controllers start, and may fail, only once the election is won.
    for pod in pods.iter().filter(|pod| component(pod) == Component::ControllerManager && pod.manifest.after.is_some())
    {
        let (name, runtime) = node.identity()?;
        let mut trial = leader::Trial::new(&pod.wanted())?;
        watch.until(&pod.name, DEFAULT_STARTUP, || {
            trial.ask(running_container(runtime, name, Component::ControllerManager))
        })?;
    }
    Ok(())
}

fn await_health(node: &ThisNode<'_>, watch: &mut Watch<'_>, pod: &PodChange, since: SystemTime) -> Result<()> {
    let ((name, runtime), wanted) = (node.identity()?, pod.wanted());
    let probe = Probe::of_pod(component(pod), &wanted)?;
    let limit = pod.limit.or_else(|| Some(startup_timeout([&wanted])?.to_std())).unwrap_or(DEFAULT_STARTUP);
    watch.until(&pod.name, limit, || {
        let container = running_container(runtime, name, component(pod))
            .filter(|container| container.created >= since)
            .ok_or("it has not started")?;
        probe.as_ref().map_or(Ok(()), Probe::ask)?;
        super::read_back::process_has_flags(component(pod), &wanted, &container)
    })
}

/// Whether the Pod's `after` manifest is in place, and its container is or gets to be healthy.
pub(super) fn comes_to_run(node: &ThisNode<'_>, pod: &PodChange) -> bool {
    let is_wanted = |path: &str| node.read(path).is_ok_and(|content| content == pod.manifest.after);
    let is_healthy = |mut watch: Watch<'_>| await_health(node, &mut watch, pod, SystemTime::UNIX_EPOCH).is_ok();
    is_wanted(&pod.manifest.path) && node.watch(vec![component(pod)]).is_ok_and(is_healthy)
}

/// Whether the Pod is healthy, and started after its `after` manifest and every file that it reads were written.
pub(super) fn is_current(node: &ThisNode<'_>, pod: &PodChange) -> bool {
    let (component, wanted) = (component(pod), pod.wanted());
    let Some(container) = node.identity().ok().and_then(|(name, runtime)| running_container(runtime, name, component))
    else {
        return false;
    };
    let view = PodView::new(component, &wanted);
    let named = view.flags.iter().filter_map(|flag| {
        Some((component.path_use(&flag.name).filter(|usage| usage.role == PathRole::InputFile)?, flag))
    });
    let mut files = named
        .flat_map(|(usage, flag)| usage.paths(&flag.value))
        .filter_map(|path| view.look(&ThisDisk, path).host_path().map(str::to_owned));
    // With unchanged settings the restart is for a file, which may be one that no flag names.
    changes_settings(pod)
        && node.read(&pod.manifest.path).is_ok_and(|content| content == pod.manifest.after)
        && !is_newer(&pod.manifest.path, &container)
        && !files.any(|path| is_newer(&path, &container))
        && Probe::of_pod(component, &wanted).is_ok_and(|probe| probe.is_none_or(|probe| probe.ask().is_ok()))
}

/// Whether the component calls itself healthy now, at the address that its manifest gives.
pub(super) fn is_healthy(component: Component) -> bool {
    let pod = local::read_repairable(&paths::manifest(component.name())).unwrap_or_default();
    !pod.is_null() && Probe::of_pod(component, &pod).is_ok_and(|probe| probe.is_none_or(|probe| probe.ask().is_ok()))
}

/// A manifest, or the one that a killed restart left waiting. Null, if it cannot be read, leaves its keys in doubt.
pub(super) fn manifest_or_staged(path: &str) -> Value {
    local::read_yaml(&if disk::exists(path) { path.to_owned() } else { staged(path) }).unwrap_or_default()
}

/// Whether the API server of this manifest takes connections.
pub(super) fn listens(api_server: &Value) -> bool {
    let address = endpoint_of(api_server).and_then(|own| {
        Some((own.advertise_address.parse::<std::net::IpAddr>().ok()?, u16::try_from(own.bind_port).ok()?))
    });
    address.is_none_or(|address| TcpStream::connect_timeout(&address.into(), Duration::from_secs(2)).is_ok())
}

/// Sidecars included.
fn running(runtime: &Runtime, node: &str, pods: &[&PodChange]) -> Result<Vec<Container>> {
    let mut found = Vec::new();
    for pod in pods {
        found.extend(
            static_pod::containers(runtime, node, component(pod)).context("cannot list the node's containers")?,
        );
    }
    found.retain(|container| container.state == cri::State::Running);
    Ok(found)
}

fn put_in_place(pod: &PodChange) -> Result<()> {
    let staged = staged(&pod.manifest.path);
    if disk::exists(&staged) { Ok(disk::rename(staged, &pod.manifest.path)?) } else { Ok(()) }
}

/// The kubelet passes over names that start with a dot.
fn staged(manifest: &str) -> String {
    let (folder, name) = manifest.rsplit_once('/').unwrap_or_default();
    format!("{folder}/.kubewright-{name}.tmp")
}

fn component(pod: &PodChange) -> Component {
    Component::from_name(&pod.name).unwrap_or(Component::ApiServer)
}
