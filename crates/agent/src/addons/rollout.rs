//! Follows an addon's new Pods, and takes back an addon whose Pods were ready and do not come up.

use std::time::Duration;

use kubewright_host::kube::{self, Api, Kind};
use kubewright_host::poll::{self, Deadline};
use kubewright_model::journal::{Change, ObjectChange};
use kubewright_model::json::{items, text};
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::addons::Addon;
use serde_json::Value;

/// A large cluster takes longer, but by then its first new Pods have shown whether they work.
const LIMIT: Duration = Duration::from_secs(90);
/// For a first Pod whose node is still pulling the image.
const LIMIT_WHILE_CREATING: Duration = Duration::from_secs(300);
/// kube-proxy has no readiness probe, so it counts as available even if it is about to exit.
const SETTLES: Duration = Duration::from_secs(3);
const HOPELESS: [&str; 4] = ["CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError"];

/// A workload as it was before a change.
pub(crate) struct Rollout {
    workload: Value,
    old_pods: Vec<Value>,
}

/// The addons that a change replaces without waiting, as an upgrade does: their failure is no reason to take a
/// control plane back.
pub(crate) struct Trial(Vec<(Rollout, Vec<ObjectChange>)>);

impl Rollout {
    /// Looks, before the change is made.
    pub fn before(api: &Api, workload: &Value) -> Result<Self> {
        let old_pods = pods_of(api, workload).context("cannot list an addon's Pods")?;
        Ok(Self { workload: workload.clone(), old_pods })
    }

    /// Fails if the new Pods do not come up. One that is slow, or held up by a node that is down, only gets a warning.
    pub fn follow(&self, api: &Api, reporter: &dyn Reporter) -> Result<()> {
        let (kind, namespace, name) = Kind::locate(&self.workload).context("cannot follow a rollout")?;
        let (limit, mut settled) = (Deadline::after(LIMIT), None);
        let (mut new, mut ready) = (Vec::new(), 0);
        let is_done = poll::every(Duration::from_millis(250), LIMIT_WHILE_CREATING, || {
            reporter.progress(&format!("waiting for the new Pods of {name}"));
            let doing = format!("cannot follow the rollout of {name}");
            new = pods_of(api, &self.workload).context(&doing)?;
            ready = new.iter().filter(|pod| is_ready(pod)).count();
            new.retain(|pod| self.old_pods.iter().all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"]));
            if let Some(fault) =
                new.iter().filter(|pod| !self.was_failing_there(pod)).find_map(|pod| fault_of(api, pod))
            {
                return Err(Error::new(fault));
            }
            let live = api.get(kind, namespace, name).context(&doing)?.unwrap_or_default();
            let deadline = settled.take().unwrap_or_else(|| Deadline::after(SETTLES));
            settled = is_rolled_out(&live).then_some(deadline);
            let is_pulling = !new.iter().any(is_ready) && new.iter().any(is_creating);
            Ok(match settled {
                Some(deadline) => deadline.has_passed().then_some(true),
                None => (is_held(&live) || (limit.has_passed() && !is_pulling)).then_some(false),
            })
        })?;
        if is_done == Some(true) {
            return Ok(());
        }
        if let Some(first) = new.first().filter(|_| !new.iter().any(is_ready) && ready < self.were_ready()) {
            return Err(Error::new(format!(
                "{} has not become ready{}",
                describe(first),
                last_words(api, first, name)
            )));
        }
        let status = format!("kubectl -n {namespace} rollout status {}/{name}", kind.name.to_lowercase());
        reporter.warn(&format!(
            "not every Pod of {name} is new and ready yet, but none has failed; `{status}` follows the rest"
        ));
        Ok(())
    }

    fn were_ready(&self) -> usize {
        self.old_pods.iter().filter(|pod| is_ready(pod)).count()
    }

    /// A node on which the old Pod did not work says nothing about the new one.
    fn was_failing_there(&self, pod: &Value) -> bool {
        let mut there =
            self.old_pods.iter().filter(|old| old["spec"]["nodeName"] == pod["spec"]["nodeName"]).peekable();
        there.peek().is_some() && !there.any(is_ready)
    }
}

impl Trial {
    /// Looks, before `change` is made. Pods that are down already say nothing about it.
    pub fn before(api: &Api, change: &Change) -> Result<Self> {
        let mut addons = Vec::new();
        for addon in Addon::ALL {
            let own: Vec<_> =
                change.objects().filter(|it| it.object()["metadata"]["name"] == addon.name()).cloned().collect();
            if let Some(workload) = own.iter().find(|change| change.replaces_pods() && !change.awaits_pods) {
                let rollout = Rollout::before(api, workload.object())?;
                addons.extend((rollout.were_ready() > 0).then_some((rollout, own)));
            }
        }
        Ok(Self(addons))
    }

    /// Follows each, and gives one that fails its old config and Pods back.
    pub fn conclude(self, api: &Api, reporter: &dyn Reporter) -> Result<()> {
        let mut faults = Vec::new();
        for (rollout, changes) in &self.0 {
            let name = text(&rollout.workload, "/metadata/name");
            match rollout.follow(api, reporter) {
                Ok(()) => {}
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(fault) => {
                    reporter.warn(&format!("taking {name} back, because: {}", fault.full_message()));
                    let end = poll::uninterrupted(|| take_back(api, rollout, changes, reporter));
                    let end = end.map_or_else(
                        |error| format!("taking it back failed too: {}", error.full_message()),
                        |()| "it is as it was".to_owned(),
                    );
                    faults.push(format!("the new {name} failed, and {end}: {}", fault.full_message()));
                }
            }
        }
        if faults.is_empty() {
            return Ok(());
        }
        Err(Error::with_help(
            format!("this node is upgraded, but {}", faults.join("; ")),
            "mend the cause and run the same command, which then only upgrades the addons",
        ))
    }
}

fn take_back(api: &Api, rollout: &Rollout, changes: &[ObjectChange], reporter: &dyn Reporter) -> Result<()> {
    for change in changes.iter().filter(|change| change.before.is_some() && change.after.is_some()) {
        let undo = ObjectChange::new(change.after.clone(), change.before.clone());
        Kind::locate(undo.object())
            .map_err(kube::Error::from)
            .and_then(|(kind, namespace, name)| api.merge_patch(kind, namespace, name, &undo.patch()))
            .context(format!("cannot {undo:?}"))?;
    }
    let (kind, namespace, name) = Kind::locate(&rollout.workload).context("cannot follow a rollout")?;
    let back = poll::every(Duration::from_millis(250), LIMIT, || {
        reporter.progress(&format!("waiting for the old Pods of {name}"));
        let pods = pods_of(api, &rollout.workload).context(format!("cannot list the Pods of {name}"))?;
        let live = api.get(kind, namespace, name).context(format!("cannot read {name}"))?.unwrap_or_default();
        let serves = pods.iter().filter(|pod| is_ready(pod)).count() >= rollout.were_ready();
        let is_back = is_rolled_out(&live) || (serves && rollout.were_ready() < rollout.old_pods.len());
        Ok::<_, Error>(is_back.then_some(()))
    })?;
    back.context("it has its old settings, but fewer ready Pods than before")
}

fn pods_of(api: &Api, workload: &Value) -> kube::Result<Vec<Value>> {
    let labels = workload["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let selector: Vec<_> = labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())).collect();
    api.list(Kind::POD, text(workload, "/metadata/namespace"), &selector.join(","), "")
}

pub(crate) fn is_ready(pod: &Value) -> bool {
    let says_so = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    pod["metadata"]["deletionTimestamp"].is_null() && items(pod, "/status/conditions").iter().any(says_so)
}

fn is_creating(pod: &Value) -> bool {
    items(pod, "/status/containerStatuses").iter().any(|it| text(it, "/state/waiting/reason") == "ContainerCreating")
}

/// Its owner replaces the Pods when they see fit.
fn is_held(workload: &Value) -> bool {
    workload["spec"]["paused"] == true || workload["spec"]["updateStrategy"]["type"] == "OnDelete"
}

fn is_rolled_out(workload: &Value) -> bool {
    let count = |pointer: &str| workload.pointer(pointer).and_then(Value::as_i64).unwrap_or_default();
    let [wanted, reached @ ..] = if workload["kind"] == "DaemonSet" {
        ["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"]
    } else {
        ["replicas", "updatedReplicas", "availableReplicas"]
    }
    .map(|field| count(&format!("/status/{field}")));
    // Between one Pod's end and the next one's start, a Deployment counts fewer than it wants.
    let wanted = wanted.max(count("/spec/replicas"));
    count("/status/observedGeneration") >= count("/metadata/generation") && reached.iter().all(|count| *count >= wanted)
}

/// Why a Pod will not come up, with its last words if it has any.
fn fault_of(api: &Api, pod: &Value) -> Option<String> {
    let is_failing = |status: &&Value| {
        HOPELESS.contains(&text(status, "/state/waiting/reason")) || status["restartCount"].as_u64() > Some(1)
    };
    let status = items(pod, "/status/containerStatuses").iter().find(is_failing)?;
    let words = Some(last_words(api, pod, text(status, "/name"))).filter(|words| !words.is_empty());
    let cause = words.unwrap_or_else(|| format!(": {}", text(status, "/state/waiting/message")));
    Some(format!("{} does not come up{cause}", describe(pod)))
}

fn describe(pod: &Value) -> String {
    match text(pod, "/spec/nodeName") {
        "" => format!("{}, which has no node,", text(pod, "/metadata/name")),
        node => format!("{} on {node}", text(pod, "/metadata/name")),
    }
}

/// A colon and the container's error, or nothing.
fn last_words(api: &Api, pod: &Value, container: &str) -> String {
    let (namespace, name) = (text(pod, "/metadata/namespace"), text(pod, "/metadata/name"));
    let log =
        api.get_text(&format!("/api/v1/namespaces/{namespace}/pods/{name}/log?tailLines=100&container={container}"));
    let lines: Vec<_> = log.unwrap_or_default().lines().map(str::to_owned).collect();
    crate::node::watch::cause(&lines).map(|cause| format!(": {cause}")).unwrap_or_default()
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
        let status = json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
        assert!(!is_rolled_out(&json!({"kind": "Deployment", "spec": {"replicas": 2}, "status": status})));
    }

    #[test]
    fn only_a_node_whose_pod_was_down_is_left_out_of_the_verdict() {
        let pod = |node, ready| json!({"spec": {"nodeName": node}, "status": {"conditions": [{"type": "Ready", "status": ready}]}});
        let rollout = Rollout { workload: Value::Null, old_pods: vec![pod("a", "True"), pod("b", "False")] };
        assert_eq!(["a", "b", "c"].map(|node| rollout.was_failing_there(&pod(node, "False"))), [false, true, false]);
    }
}
