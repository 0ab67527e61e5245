//! Node objects: marking them, and waiting for them.

use std::time::Duration;

use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll;
use kubewright_model::json::{items, text};
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::cluster::{Awaited, Marking, NodeEntry};
use kubewright_planner::versions::is_same;

const LIMIT: Duration = Duration::from_mins(5);

pub(super) fn mark(api: &Api, markings: &[Marking]) -> Result<()> {
    markings.iter().try_for_each(|marking| {
        let name = &marking.node;
        api.update(Kind::NODE, "", name, |node| marking.apply(node))
            .map(drop)
            .context(format!("cannot mark the Node {name}"))
    })
}

/// Gives the names of those that lack only a Pod network.
pub(super) fn await_all(api: &Api, awaited: &[Awaited], reporter: &dyn Reporter) -> Result<Vec<String>> {
    let mut without_network = Vec::new();
    for one in awaited {
        let look = || look(api, one).inspect_err(|fault| reporter.progress(&fault.to_string()));
        let is_ready = poll::retry(LIMIT, |_| true, look)?;
        without_network.extend((!is_ready).then(|| one.node.clone()));
    }
    Ok(without_network)
}

/// Whether it is Ready, if it is as far as it need be.
fn look(api: &Api, Awaited { node: name, kubelet, must_be_ready }: &Awaited) -> Result<bool> {
    let node = api
        .get(Kind::NODE, "", name)
        .context(format!("cannot read the Node {name}"))?
        .context(format!("{name} has no Node"))?;
    let entry = NodeEntry::of(&node);
    if let Some(wanted) =
        kubelet.as_ref().filter(|wanted| entry.kubelet.as_ref().is_none_or(|own| !is_same(own, wanted)))
    {
        return Err(Error::new(format!("{name} does not report the kubelet of {wanted}")));
    }
    let condition = items(&node, "/status/conditions").iter().find(|it| it["type"] == "Ready");
    let reason = condition.map_or("its kubelet has not reported", |it| text(it, "/message"));
    if entry.is_ready || !must_be_ready && (kubelet.is_some() || reason.contains("NetworkPluginNotReady")) {
        return Ok(entry.is_ready);
    }
    Err(Error::new(format!("{name} is not Ready: {reason}")))
}
