//! No process is stopped while its working input is gone from the disk, until the new input has been proven.
//!
//! Such a process is the last holder of what worked, so an undo could not bring it back. The proof is its own
//! program, started beside it with no network and with the files read-only. It reads them all before it looks for
//! etcd or an API server.

use std::process::Command;
use std::time::Duration;

use kubewright_catalog::{Component, PathRole, Version};
use kubewright_config::Documents;
use kubewright_host::cri::Container;
use kubewright_host::process::{self, Process};
use kubewright_host::{disk, poll};
use kubewright_model::journal::{Change, PodChange};
use kubewright_model::state::inputs::ENCRYPTION_FLAG;
use kubewright_model::{Context, Error, Result, encryption};
use kubewright_pki::{Certificate, PrivateKey};
use kubewright_render::{HostFacts, NodeSettings, PodView, Renderer};
use serde_json::Value;

use super::machine::ThisNode;
use crate::disk::ThisDisk;
use crate::etcd::EtcdData;
use crate::node::static_pod::{is_newer, running_container};
use crate::node::watch::{cause, is_waiting};

const MOUNT_POINT: &str = "/run/kubewright-trial";
/// A program that has run for this long has read its files.
const LIMIT: Duration = Duration::from_secs(60);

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

    // Only the running release's program is at hand, and it may not know the flags of the next.
    let is_same_image = PodView::new(component, &old).image == PodView::new(component, &new).image;
    let tried = if is_same_image && !change.files().any(|file| writes_input(file, component, &new, &old)) {
        &new
    } else {
        &old
    };
    let fault = match component {
        Component::Etcd => gone.iter().find_map(|(_, path)| not_a_key_or_certificate(path)),
        _ => fault_at_start(component, tried, &container)?,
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
    let (none, disk) = (Documents::default(), ThisDisk);
    // What a Pod reads follows from its own flags, whatever the config and the release.
    let any = Renderer::new(&none, NodeSettings::of(&none), &Version::new(1, 34, 0), HostFacts::default(), &disk);
    let needs = any.needs(component, &PodView::new(component, pod)).into_iter();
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

/// Why the program of `container` would exit if it started as `pod` has it, in its own words.
pub(super) fn fault_at_start(component: Component, pod: &Value, container: &Container) -> Result<Option<String>> {
    let doing = format!("cannot try {component} on its new files");
    let live = Process::of_container(&container.id).context(format!("{doing}: its process is not to be found"))?;
    let mut view = PodView::new(component, pod);
    view.mounts.sort_by_key(|mount| mount.mount_path.len());
    let mounts = view.mounts.iter().filter_map(|mount| Some([mount.host_path.as_ref()?, &mount.mount_path]));
    let environment = live.environment();
    let expand = |value: &str| {
        let variables = environment.iter().filter_map(|pair| pair.split_once('='));
        variables.fold(value.to_owned(), |value, (name, own)| value.replace(&format!("$({name})"), own))
    };
    let flags = view.flags.iter().map(|flag| format!("--{}={}", flag.name, expand(&flag.value)));
    let (own_flags, last_line): (&[&str], _) = match component {
        Component::ApiServer if view.flag("audit-log-path").is_some() => {
            (&["--bind-address=0.0.0.0", "--audit-log-path=-"], "Using reconciler")
        }
        Component::ApiServer => (&["--bind-address=0.0.0.0"], "Using reconciler"),
        _ => (&["--secure-port=0"], "network is unreachable"),
    };

    disk::create_folder(MOUNT_POINT, 0o700)?;
    let mut command = Command::new("unshare");
    command.args(["--mount", "--net", "sh", "-c", include_str!("trial.sh"), "sh", MOUNT_POINT, &live.id.to_string()]);
    command.args(mounts.filter(|[host, _]| disk::exists(host)).flatten()).arg("--").args(flags).args(own_flags);
    let seen = process::observe(&mut command, LIMIT, |line| line.contains(last_line));
    disk::remove_empty_folder(MOUNT_POINT)?;
    let seen = seen.context(doing)?;
    poll::stop_if_interrupted()?;
    let last_words = || cause(&seen.lines).unwrap_or_else(|| "it exits without a word".to_owned());
    Ok(seen.status.map(|_| last_words()).filter(|words| !is_waiting(words)))
}
