//! Changes an object in the cluster, and sees an addon's new Pods come up.

use std::time::Duration;

use kubewright_host::kube::{self, Api, Kind};
use kubewright_host::poll::{self, Deadline};
use serde_json::Value;

use crate::journal::ObjectChange;
use crate::json::{items, text};
use crate::{Context, Error, Reporter, Result};

/// A large cluster takes longer, but by then its first new Pods have shown whether they work.
const ROLLOUT_LIMIT: Duration = Duration::from_secs(90);
/// kube-proxy has no readiness probe, so it counts as available even if it is about to exit.
const SETTLES: Duration = Duration::from_secs(3);
const HOPELESS: [&str; 4] = ["CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError"];

pub(super) fn put(api: &Api, change: &ObjectChange, reporter: &dyn Reporter) -> Result<()> {
    let doing = format!("cannot {change:?}");
    if !change.awaits_pods || !change.replaces_pods() {
        return write(api, change).context(doing);
    }
    let old_pods = pods_of(api, change.object()).context(&doing)?;
    write(api, change).context(doing)?;
    await_rollout(api, change.object(), &old_pods, reporter)
}

fn write(api: &Api, change: &ObjectChange) -> kube::Result<()> {
    let (kind, namespace, name) = Kind::locate(change.object())?;
    let Some(after) = &change.after else { return api.delete(kind, namespace, name).map(drop) };
    if change.before.is_none() {
        return api.create_if_missing(after).map(drop);
    }
    match api.merge_patch(kind, namespace, name, &change.patch()) {
        // kubewright's state is made by its first entry. Anything else that has gone stays gone.
        Err(error) if error.is_not_found() && name == crate::state::CONFIG_MAP => crate::stored::merge_into(api, after),
        Err(error) if error.is_not_found() => Ok(()),
        outcome => outcome.map(drop),
    }
}

fn await_rollout(api: &Api, workload: &Value, old_pods: &[Value], reporter: &dyn Reporter) -> Result<()> {
    let (kind, namespace, name) = Kind::locate(workload).context("cannot follow a rollout")?;
    let mut settled = None;
    let outcome = poll::every(Duration::from_millis(250), ROLLOUT_LIMIT, || {
        reporter.progress(&format!("waiting for the new Pods of {name}"));
        let doing = format!("cannot follow the rollout of {name}");
        let mut pods = pods_of(api, workload).context(&doing)?;
        pods.retain(|pod| old_pods.iter().all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"]));
        if let Some(fault) = pods.iter().find_map(|pod| fault_of(api, pod)) {
            return Err(Error::new(fault));
        }
        let live = api.get(kind, namespace, name).context(&doing)?.unwrap_or_default();
        let deadline = settled.take().unwrap_or_else(|| Deadline::after(SETTLES));
        settled = is_rolled_out(&live).then_some(deadline);
        Ok(settled.filter(|deadline| deadline.has_passed()))
    })?;
    if outcome.is_none() {
        reporter.warn(&format!("not every new Pod of {name} is ready yet, but none has failed; `kubectl -n {namespace} rollout status {}/{name}` follows the rest", kind.name.to_lowercase()));
    }
    Ok(())
}

fn pods_of(api: &Api, workload: &Value) -> kube::Result<Vec<Value>> {
    let labels = workload["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let selector: Vec<_> = labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())).collect();
    api.list(Kind::POD, text(workload, "/metadata/namespace"), &selector.join(","), "")
}

fn is_rolled_out(workload: &Value) -> bool {
    let count = |pointer: &str| workload.pointer(pointer).and_then(Value::as_i64).unwrap_or_default();
    let [wanted, reached @ ..] = if workload["kind"] == "DaemonSet" {
        ["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"]
    } else {
        ["replicas", "updatedReplicas", "availableReplicas"]
    }
    .map(|field| count(&format!("/status/{field}")));
    count("/status/observedGeneration") >= count("/metadata/generation") && reached.iter().all(|count| *count >= wanted)
}

/// Why a Pod will not come up, with its last words if it has any.
fn fault_of(api: &Api, pod: &Value) -> Option<String> {
    let is_failing = |status: &&Value| {
        HOPELESS.contains(&text(status, "/state/waiting/reason")) || status["restartCount"].as_u64() > Some(1)
    };
    let status = items(pod, "/status/containerStatuses").iter().find(is_failing)?;
    let (namespace, name) = (text(pod, "/metadata/namespace"), text(pod, "/metadata/name"));
    let log = api.get_text(&format!(
        "/api/v1/namespaces/{namespace}/pods/{name}/log?tailLines=100&container={}",
        text(status, "/name")
    ));
    let lines: Vec<_> = log.unwrap_or_default().lines().map(str::to_owned).collect();
    let cause = crate::node::watch::cause(&lines).unwrap_or_else(|| text(status, "/state/waiting/message").to_owned());
    Some(format!("{name} does not come up on {}: {cause}", text(pod, "/spec/nodeName")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rollout_ends_when_the_new_generation_is_available_everywhere() {
        let set = |seen, updated, available| {
            let status = json!({"observedGeneration": seen, "desiredNumberScheduled": 2, "updatedNumberScheduled": updated, "numberAvailable": available});
            is_rolled_out(&json!({"kind": "DaemonSet", "metadata": {"generation": 2}, "status": status}))
        };
        assert_eq!([set(2, 2, 2), set(1, 2, 2), set(2, 1, 2), set(2, 2, 1)], [true, false, false, false]);
    }
}
