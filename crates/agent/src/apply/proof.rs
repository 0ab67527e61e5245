//! No process is stopped while its working input is gone from the disk, until the new input has been proven.
//!
//! Such a process is the last holder of what worked, so an undo could not bring it back. Where there is no
//! rehearsal, as in a rollback, the proof is its own program, started alone in a sandbox. It reads all its files before
//! it looks for etcd or an API server.

use kubewright_catalog::{Component, PathRole};
use kubewright_host::{disk, system};
use kubewright_model::journal::{Change, PodChange};
use kubewright_model::sandbox::{Failure, Goal, Script};
use kubewright_model::state::inputs::ENCRYPTION_FLAG;
use kubewright_model::{Context, Error, Result, encryption};
use kubewright_pki::{Certificate, PrivateKey};
use kubewright_planner::rehearsal::{Surroundings, program};
use kubewright_render::PodView;
use serde_json::Value;

use super::machine::ThisNode;
use crate::disk::ThisDisk;
use crate::etcd::EtcdData;
use crate::node::static_pod::{is_newer, running_container};
use crate::node::watch::is_waiting;
use crate::sandbox::{self, Sandbox};

/// A file that a Pod reads: the flag that leads to it, and its path on the node.
type Input = (String, String);

/// Fails unless each Pod that `change` restarts can start again with what is on the disk.
pub(super) fn before_restarts(change: &Change, node: &ThisNode<'_>) -> Result<()> {
    change.pods().try_for_each(|pod| before_restart(pod, change, node))
}

fn before_restart(pod: &PodChange, change: &Change, node: &ThisNode<'_>) -> Result<()> {
    let (name, runtime) = node.identity()?;
    let Some(component) = Component::from_name(&pod.name) else { return Ok(()) };
    let Some(container) = running_container(runtime, name, component) else { return Ok(()) };
    let (old, new) = (pod.manifest.before.as_ref().map(|it| it.yaml()).unwrap_or_default(), pod.wanted());
    let has_copy = |path: &str| change.files().any(|file| file.users && file.path == path);
    let mut gone = inputs(component, &old);
    gone.retain(|(_, path)| (!disk::exists(path) || is_newer(path, &container)) && !has_copy(path));
    let Some((_, first)) = gone.first() else { return Ok(()) };
    node.reporter.step("proof", &format!("{first} has changed since {component} started, so it is tried first"));

    // The next release may need files that the change has yet to write.
    let is_same_image = PodView::new(component, &old).image == PodView::new(component, &new).image;
    let tried = if is_same_image && !change.files().any(|file| writes_input(file, component, &new, &old)) {
        &new
    } else {
        &old
    };
    let fault = match component {
        Component::Etcd => gone.iter().find_map(|(_, path)| not_a_key_or_certificate(path)),
        _ => fault_at_start(component, tried, node)?,
    };
    let keys = gone.iter().find(|(flag, _)| flag == ENCRYPTION_FLAG).filter(|_| fault.is_none());
    let lost = keys.map(|_| unreadable_data(&old, tried)).transpose()?.flatten();
    fault.or(lost).map_or(Ok(()), |fault| {
        Err(Error::with_help(
            format!("{component} would not work after a restart, so nothing was done: {fault}"),
            format!("it still runs on what {first} held before; mend that file, or put the old one back"),
        ))
    })
}

/// Whether the change has yet to make a file that only the new Pod reads.
fn writes_input(file: &kubewright_model::journal::FileChange, component: Component, new: &Value, old: &Value) -> bool {
    let reads = |pod| inputs(component, pod).iter().any(|(_, path)| *path == file.path);
    file.before.is_none() && reads(new) && !reads(old)
}

fn inputs(component: Component, pod: &Value) -> Vec<Input> {
    let needs = kubewright_model::state::inputs::needs(&ThisDisk, component, pod).into_iter();
    let files = needs.filter(|need| need.role == PathRole::InputFile);
    files.filter_map(|need| Some((need.flag, need.sight.host_path()?.to_owned()))).collect()
}

fn unreadable_data(live: &Value, tried: &Value) -> Result<Option<String>> {
    let file = inputs(Component::ApiServer, tried).into_iter().rfind(|(flag, _)| flag == ENCRYPTION_FLAG);
    let config = file.map(|(_, path)| disk::read(path)).transpose()?.map(|text| encryption::Config::parse(&text));
    Ok(encryption::unreadable(live, &EtcdData, &config.unwrap_or_default(), None)?.into_iter().next())
}

/// A second etcd must not come near the data, and keys and certificates are nearly all that one reads.
fn not_a_key_or_certificate(path: &str) -> Option<String> {
    let text = disk::read(path).unwrap_or_default();
    let is_bundle = Certificate::bundle_from_pem(&text).is_ok_and(|all| !all.is_empty());
    (!is_bundle && PrivateKey::from_pem(&text).is_err()).then(|| format!("{path} holds no key or certificate"))
}

/// Why a component would exit if it started as `pod` has it, in its own words.
pub(super) fn fault_at_start(component: Component, pod: &Value, node: &ThisNode<'_>) -> Result<Option<String>> {
    let addresses = system::addresses().unwrap_or_default();
    let address = addresses.first().map(ToString::to_string).unwrap_or_default();
    let last_line = if component == Component::ApiServer { "Using reconciler" } else { "connection refused" };
    let mut script = Script {
        goal: Goal::Say(last_line.to_owned()),
        memory: sandbox::memory_for(0),
        addresses,
        ..Script::default()
    };
    let surroundings = Surroundings { disk: &ThisDisk, name: node.identity()?.0, address: &address };
    let outcome = match program(component, pod, surroundings, &mut script.files) {
        Ok(program) => Sandbox::open(node.reporter)?.run(Script { programs: vec![program], ..script }, None)?.map(drop),
        Err(failure) => Err(failure),
    };
    match outcome {
        Ok(()) => Ok(None),
        Err(Failure::Program { cause, .. }) => Ok(Some(cause).filter(|words| !is_waiting(words))),
        Err(failure) => Err(Error::from(failure)).context(format!("cannot try {component} on its new files")),
    }
}
