//! "Done" is read from what runs: the processes' arguments, the kubelet's `/configz`, the API server's metrics.

use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_host::cri::Container;
use kubewright_host::kube::Api;
use kubewright_host::poll;
use kubewright_host::process::Process;
use kubewright_model::journal::Outcome;
use kubewright_model::kubelet::{is_in_effect, written_flags};
use kubewright_model::reload::Reload;
use kubewright_model::run::process_differences;
use kubewright_model::settings::{OwnSettings, UNSET};
use kubewright_model::state::inputs::ENCRYPTION_FLAG;
use kubewright_model::{Error, Reporter, Result};
use kubewright_render::{POD_COMPONENTS, PodView, paths};
use serde_json::Value;

use super::machine::ThisNode;
use super::proof::fault_at_start;
use crate::access::own_api;
use crate::disk::ThisDisk;
use crate::local::{self, read_yaml};
use crate::node::static_pod::{is_newer, running_container};
use crate::node::watch::fatal_exit;
use crate::probes::settings_in_effect;

/// The API server looks at its files once a minute, if nothing tells it sooner.
const RELOAD_LIMIT: Duration = Duration::from_secs(70);
const KUBELET_LIMIT: Duration = Duration::from_secs(30);
/// For a Pod whose manifest somebody has only just edited.
const POD_LIMIT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);

/// Fails unless the outcome holds, or comes to.
pub(super) fn confirm(node: &ThisNode<'_>, outcome: &Outcome) -> Result<()> {
    match outcome {
        Outcome::Kubelet(settings) => kubelet(node, settings),
        Outcome::Reloaded { flag, path } => reloaded(node, flag, path),
        Outcome::Served(clients) => node.served_before().require(node, *clients),
    }
}

fn kubelet(node: &ThisNode<'_>, wanted: &OwnSettings) -> Result<()> {
    if let Some(running) = crate::probes::running_kubelet() {
        let written = written_flags(&ThisDisk)?;
        let is_missing = |flag: &&Arg| Arg::last_value(&running.flags, &flag.name.replace('_', "-")).is_none();
        if let Some(flag) = written.iter().find(is_missing) {
            return Err(Error::with_help(
                format!("the kubelet runs without --{}, which is in {}", flag.name, paths::KUBELET_FLAGS),
                "its unit does not read that file: see `systemctl cat kubelet`",
            ));
        }
    }
    // A worker's kubelet may not ask itself, and one that could not be reached before cannot be asked now.
    if wanted.is_empty() || !node.served_before().reaches_kubelet {
        return Ok(());
    }
    kubelet_has(&own_api()?, node.identity()?.0, wanted, node.reporter)
}

/// Fails unless the kubelet of the node called `name` has these settings in effect.
pub fn kubelet_has(api: &Api, name: &str, wanted: &OwnSettings, reporter: &dyn Reporter) -> Result<()> {
    reporter.progress(&format!("reading back the config of the kubelet of {name}"));
    let running = poll::retry(KUBELET_LIMIT, |_| true, || settings_in_effect(api, name)).map_err(|error| {
        Error::new(format!(
            "the API server cannot reach the kubelet of {name}, so `kubectl exec` and `logs` fail: {error}"
        ))
    })?;
    let Some((setting, value)) = wanted.iter().find(|(setting, value)| !is_in_effect(setting, value, &running)) else {
        return Ok(());
    };
    let actual = running.get(setting).map_or(UNSET.to_owned(), |actual| setting.show(actual));
    Err(Error::with_help(
        format!("the kubelet of {name} runs with {setting}: {actual}, and not {}", setting.show(value)),
        "a flag in its unit may override the setting, or its release may not know it: see `systemctl cat kubelet`",
    ))
}

fn reloaded(node: &ThisNode<'_>, flag: &str, path: &str) -> Result<()> {
    let refused = |why: &str| {
        Error::with_help(
            format!("kube-apiserver cannot use the new content of {path}, and would not start with it: {why}"),
            "it runs on with the old content; mend the file before anything restarts it",
        )
    };
    let (name, runtime) = node.identity()?;
    let container = running_container(runtime, name, Component::ApiServer).filter(|it| is_newer(path, it));
    let pod = read_yaml(&paths::manifest(Component::ApiServer.name()))?;
    if let Some(fault) = container.map(|_| fault_at_start(Component::ApiServer, &pod, node)).transpose()?.flatten() {
        return Err(refused(&fault));
    }
    // It is silent about content that means the same as the old, so silence for a whole round is no failure.
    let server = own_api()?;
    let told = poll::every(2 * PAUSE, RELOAD_LIMIT, || {
        node.reporter.progress(&format!("waiting for kube-apiserver to reload {path}"));
        Ok::<_, Error>(Some(crate::probes::reload(&server, flag, path)?).filter(|told| *told != Some(Reload::Unseen)))
    })?;
    if told.flatten() == Some(Reload::Refused) {
        Err(refused("its reload failed, and its log says why"))
    } else {
        Ok(())
    }
}

/// Whether this node's API server says that it could not reload its encryption config.
pub(super) fn has_refused_its_keys(pod: &Value) -> bool {
    let view = PodView::new(Component::ApiServer, pod);
    let path = view.flag(ENCRYPTION_FLAG).and_then(|path| view.look(&ThisDisk, path).host_path().map(str::to_owned));
    let told = path
        .zip(own_api().ok())
        .and_then(|(path, server)| crate::probes::reload(&server, ENCRYPTION_FLAG, &path).ok()?);
    told == Some(Reload::Refused)
}

/// Fails unless the container's process has the flags of `pod`.
pub(super) fn process_has_flags(component: Component, pod: &Value, container: &Container) -> Result<(), String> {
    let words = Process::of_container(&container.id).map(|process| process.words).unwrap_or_default();
    let Some(difference) = process_differences(component, pod, &words).into_iter().next() else { return Ok(()) };
    let [written, running] = difference.shown().map(|value| value.unwrap_or_else(|| UNSET.to_owned()));
    Err(format!("{component} runs with {}: {running}, and its manifest says {written}", difference.setting))
}

/// Fails unless every static Pod of this node runs as its manifest has it, changed or not.
pub(super) fn static_pods(node: &ThisNode<'_>) -> Result<()> {
    let Ok((name, runtime)) = node.identity() else { return Ok(()) };
    for component in POD_COMPONENTS {
        let pod = local::read_repairable(&paths::manifest(component.name()))?;
        let look = || match running_container(runtime, name, component) {
            Some(container) => process_has_flags(component, &pod, &container).err(),
            None => fatal_exit(runtime, name, component).map(|words| format!("{component} does not run: {words}")),
        };
        let mut fault = None;
        poll::every(PAUSE, POD_LIMIT, || {
            fault = look().filter(|_| !pod.is_null());
            fault.iter().for_each(|fault| node.reporter.progress(fault));
            Ok::<_, Error>(fault.is_none().then_some(()))
        })?;
        if let Some(fault) = fault {
            let help = "`drift` shows its hand edits, which `apply --drop-hand-edits` takes out; see also `journalctl -u kubelet`";
            return Err(Error::with_help(format!("{name} does not run its configuration: {fault}"), help));
        }
    }
    Ok(())
}
