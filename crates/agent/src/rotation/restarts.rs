//! Restarting Pods a few at a time: one for each controller and each budget, and the next only once it is ready again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll;
use kubewright_model::json::{items, text};
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::cluster::drain::selects;
use kubewright_planner::rotation::dependents::{Restart, Round, StalePod};
use kubewright_planner::words::full_name;
use serde_json::Value;

use crate::addons::{is_ready, proxy};

const BUDGET: Kind<'static> = Kind::new("policy/v1", "PodDisruptionBudget");
/// Of a DaemonSet's Pods, one in so many goes in a round.
const DAEMON_SHARE: usize = 10;
const MOST_AT_ONCE: usize = 200;
const LIMIT: Duration = Duration::from_mins(8);

/// Evicts those whose turn it is, or leaves them to their nodes.
pub fn begin_restarts(api: &Api, stale: &[StalePod], reporter: &dyn Reporter) -> Result<Round> {
    let (pods, budgets) = (list(api, Kind::POD)?, list(api, BUDGET)?);
    let by_uid: BTreeMap<_, _> = pods.iter().map(|pod| (text(pod, "/metadata/uid"), pod)).collect();
    let is_proxy = |pod: &&Value| pod["metadata"]["labels"]["k8s-app"] == "kube-proxy";
    if stale.iter().any(|it| by_uid.get(it.uid.as_str()).is_some_and(is_proxy)) {
        proxy::await_sync(api, reporter)?;
    }
    let (ready, mut round, mut of_owner, mut spent) =
        (ready_by_owner(&pods), Round::default(), BTreeMap::new(), BTreeSet::new());
    for (own, pod) in stale.iter().filter_map(|it| Some((it, *by_uid.get(it.uid.as_str())?))) {
        let (name, owner) = (full_name(pod), owner_of(pod));
        if !pod["metadata"]["deletionTimestamp"].is_null() {
            continue;
        }
        if text(pod, "/spec/restartPolicy") != "Always" {
            round.lasting.push(name);
            continue;
        }
        let were_ready = ready.get(owner).copied().unwrap_or_default();
        let is_daemon = items(pod, "/metadata/ownerReferences").iter().any(|it| it["kind"] == "DaemonSet");
        let is_its = |budget: &&Value| {
            budget["metadata"]["namespace"] == pod["metadata"]["namespace"] && selects(&budget["spec"]["selector"], pod)
        };
        let (its, count) =
            (Vec::from_iter(budgets.iter().filter(is_its).map(full_name)), of_owner.entry(owner).or_insert(0));
        let has_had_turn = *count >= if is_daemon { (were_ready / DAEMON_SHARE).max(1) } else { 1 };
        if has_had_turn || its.iter().any(|it| spent.contains(it)) || round.restarts.len() >= MOST_AT_ONCE {
            continue;
        }
        let would_lose = owner == own.uid || items(pod, "/spec/volumes").iter().any(|it| it.get("emptyDir").is_some());
        match if would_lose { api.dry_run().evict(pod) } else { api.evict(pod) } {
            Ok(()) => {
                let in_place = would_lose.then(|| pod["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or(30));
                round.restarts.push(Restart {
                    pod: own.clone(),
                    in_place,
                    owner: owner.to_owned(),
                    restart_count: restart_count(pod),
                    were_ready,
                });
                *count += 1;
                spent.extend(its);
            }
            Err(error) if error.is_not_found() || error.is_conflict() => {}
            Err(error) => round.waiting.push(format!("{name}: {error}")),
        }
    }
    Ok(round)
}

/// Waits until each has restarted or has gone, and as many of its kind are ready as were before.
pub fn await_restarts(api: &Api, restarts: &[Restart], reporter: &dyn Reporter) -> Result<()> {
    let mut late = Vec::new();
    let done = poll::every(Duration::from_secs(1), LIMIT, || {
        let pods = list(api, Kind::POD)?;
        let is_old = |it: &Restart| {
            pods.iter().any(|pod| {
                text(pod, "/metadata/uid") == it.pod.uid
                    && (it.in_place.is_none() || restart_count(pod) <= it.restart_count)
            })
        };
        let ready = ready_by_owner(&pods);
        let waiting = restarts
            .iter()
            .filter(|it| is_old(it) || ready.get(it.owner.as_str()).copied().unwrap_or_default() < it.were_ready);
        late = waiting.map(|it| format!("{}/{}", it.pod.namespace, it.pod.name)).collect();
        late.first()
            .inspect(|first| reporter.progress(&format!("waiting for {first}, or for the Pod that takes its place")));
        Ok::<_, Error>(late.is_empty().then_some(()))
    })?;
    done.context(format!("{} did not come back after a restart", kubewright_planner::words::listed(&late)))
}

fn list(api: &Api, kind: Kind<'_>) -> Result<Vec<Value>> {
    api.list(kind, "", "", "").context(format!("cannot list each {}", kind.name))
}

/// Its controller's uid, or else its own.
fn owner_of(pod: &Value) -> &str {
    let controller = items(pod, "/metadata/ownerReferences").iter().find(|it| it["controller"] == true);
    controller.map_or(text(pod, "/metadata/uid"), |it| text(it, "/uid"))
}

fn ready_by_owner(pods: &[Value]) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    pods.iter().filter(|pod| is_ready(pod)).for_each(|pod| *counts.entry(owner_of(pod)).or_default() += 1);
    counts
}

fn restart_count(pod: &Value) -> u64 {
    items(pod, "/status/containerStatuses").iter().filter_map(|it| it["restartCount"].as_u64()).sum()
}
