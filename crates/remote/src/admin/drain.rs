//! Draining, through the Eviction API, which honours disruption budgets.

use std::time::Duration;

use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll;
use kubewright_model::json::{items, text};
use kubewright_model::node::object;
use kubewright_model::{Context, Error, Result};
use kubewright_planner::cluster::drain::{self, CORDONED, Obstacles, is_evicted};
use kubewright_planner::words::full_name;
use serde_json::{Value, json};

use super::list;

const BUDGET: Kind<'static> = Kind::new("policy/v1", "PodDisruptionBudget");
/// An operator that is interrupted or killed leaves no drain going on for longer than this.
const ROUND: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(500);

pub(super) fn foresee(api: &Api, nodes: &[String]) -> Result<Obstacles> {
    let pods = if let [only] = nodes { pods_on(api, only)? } else { list(api, Kind::POD)? };
    Ok(drain::foresee(nodes, &list(api, Kind::NODE)?, &pods, &list(api, BUDGET)?))
}

/// Gives what is still waited for.
pub(super) fn go_on(api: &Api, nodes: &[String]) -> Result<Vec<String>> {
    // One that somebody else has cordoned gets no mark, and so is never uncordoned.
    edit_each(api, nodes, |node| {
        if node["spec"]["unschedulable"] != true {
            node["spec"]["unschedulable"] = true.into();
            node["metadata"]["annotations"][CORDONED] = format!("{:.0}", jiff::Timestamp::now()).into();
        }
    })?;
    let mut left = Vec::new();
    poll::every(PAUSE, ROUND, || {
        left = nodes.iter().map(|node| evict_from(api, node)).collect::<Result<Vec<_>>>()?.concat();
        Ok::<_, Error>(left.is_empty().then_some(()))
    })?;
    Ok(left)
}

pub(super) fn uncordon(api: &Api, nodes: &[String]) -> Result<()> {
    edit_each(api, nodes, |node| {
        if node["metadata"]["annotations"].as_object_mut().and_then(|all| all.remove(CORDONED)).is_some() {
            node["spec"]["unschedulable"] = json!(false);
        }
    })
}

fn edit_each(api: &Api, nodes: &[String], edit: fn(&mut Value)) -> Result<()> {
    nodes.iter().try_for_each(|name| {
        api.update(Kind::NODE, "", name, edit).map(drop).context(format!("cannot update the Node {name}"))
    })
}

fn pods_on(api: &Api, node: &str) -> Result<Vec<Value>> {
    api.list(Kind::POD, "", "", &format!("spec.nodeName={node}")).context(format!("cannot list the Pods of {node}"))
}

fn evict_from(api: &Api, name: &str) -> Result<Vec<String>> {
    let node = api.get(Kind::NODE, "", name).context(format!("cannot read the Node {name}"))?.unwrap_or_default();
    let (pods, mut left) = (pods_on(api, name)?, Vec::new());
    // A Pod that tolerates the cordon comes back as often as it is evicted.
    let since = node["metadata"]["annotations"][CORDONED].as_str();
    let has_come_back = |pod: &Value| {
        drain::tolerates_cordon(pod) && since.is_some_and(|since| text(pod, "/metadata/creationTimestamp") > since)
    };
    for pod in pods.iter().filter(|pod| is_evicted(pod) && !has_come_back(pod)) {
        let name = full_name(pod);
        if !pod["metadata"]["deletionTimestamp"].is_null() {
            // On a node that is down, no Pod ever finishes ending.
            left.extend(object::is_ready(&node).then(|| format!("{name} is ending")));
            continue;
        }
        match api.evict(pod) {
            Ok(()) => left.push(format!("{name} is ending")),
            Err(error) if error.is_not_found() || error.is_conflict() => {}
            Err(error) if error.code() == Some(429) => left.push(format!("{name} waits for its disruption budget")),
            Err(error) if error.is_transient() && !error.to_string().contains("PodDisruptionBudget") => {
                left.push(format!("{name}: {error}"))
            }
            Err(error) => return Err(error).context(format!("cannot evict {name}")),
        }
    }
    // A volume is free for another node only once it is detached. Those of the Pods that stay never are.
    let has_claims = |pod: &Value| {
        items(pod, "/spec/volumes").iter().any(|it| it.get("persistentVolumeClaim").or(it.get("ephemeral")).is_some())
    };
    if left.is_empty() && object::is_ready(&node) && !pods.iter().any(has_claims) {
        left.extend(
            items(&node, "/status/volumesAttached").iter().map(|it| format!("{} is being detached", text(it, "/name"))),
        );
    }
    Ok(left)
}
