//! Changes an object in the cluster, and sees an addon's new Pods come up.

use kubewright_host::kube::{self, Api, Kind};
use kubewright_model::journal::ObjectChange;
use kubewright_model::json::items;
use kubewright_model::{Context, Reporter, Result};
use kubewright_planner::addons::Addon;
use serde_json::Value;

use crate::addons::{Rollout, proxy};

pub(super) fn put(api: &Api, change: &ObjectChange, reporter: &dyn Reporter) -> Result<()> {
    let doing = format!("cannot {change:?}");
    let [before, after] =
        [&change.before, &change.after].map(|side| side.as_ref().map(crate::records::sealed).transpose());
    let change = &ObjectChange { before: before?, after: after?, ..change.clone() };
    if change.replaces_pods() && change.object()["metadata"]["name"] == Addon::KubeProxy.name() {
        proxy::await_sync(api, reporter)?;
    }
    if !change.awaits_pods || !change.replaces_pods() {
        return write(api, change).context(doing);
    }
    let rollout = Rollout::before(api, change.object())?;
    write(api, change).context(doing)?;
    rollout.follow(api, reporter)
}

fn write(api: &Api, change: &ObjectChange) -> kube::Result<()> {
    let (kind, namespace, name) = Kind::locate(change.object())?;
    let Some(after) = &change.after else { return api.delete(kind, namespace, name).map(drop) };
    if change.before.is_none() {
        return api.create_if_missing(after).map(drop);
    }
    let mut patch = change.patch();
    if kind == Kind::NODE && patch.as_object_mut().and_then(|fields| fields.remove("spec")).is_some() {
        // Others add and remove taints meanwhile, and a patch would replace the whole list.
        api.update(kind, namespace, name, |node| node["spec"]["taints"] = retainted(node, change))?;
    }
    match api.merge_patch(kind, namespace, name, &patch) {
        // kubewright's state is made by its first entry. Anything else that has gone stays gone.
        Err(error) if error.is_not_found() && name == kubewright_model::state::CONFIG_MAP => {
            crate::upload::merge_into(api, after)
        }
        Err(error) if error.is_not_found() => Ok(()),
        outcome => outcome.map(drop),
    }
}

/// A Node's taints, less those of the change's `before` and with those of its `after`.
fn retainted(node: &Value, change: &ObjectChange) -> Value {
    let [removed, added] =
        [&change.before, &change.after].map(|side| side.as_ref().map_or(&[][..], |it| items(it, "/spec/taints")));
    let is_replaced = |taint: &&Value| {
        removed.iter().chain(added).any(|it| it["key"] == taint["key"] && it["effect"] == taint["effect"])
    };
    items(node, "/spec/taints").iter().filter(|taint| !is_replaced(taint)).chain(added).cloned().collect()
}
