//! Changes an object in the cluster, and sees an addon's new Pods come up.

use kubewright_host::kube::{self, Api, Kind};

use crate::addons::Rollout;
use crate::journal::ObjectChange;
use crate::{Context, Reporter, Result};

pub(super) fn put(api: &Api, change: &ObjectChange, reporter: &dyn Reporter) -> Result<()> {
    let doing = format!("cannot {change:?}");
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
    match api.merge_patch(kind, namespace, name, &change.patch()) {
        // kubewright's state is made by its first entry. Anything else that has gone stays gone.
        Err(error) if error.is_not_found() && name == crate::state::CONFIG_MAP => crate::stored::merge_into(api, after),
        Err(error) if error.is_not_found() => Ok(()),
        outcome => outcome.map(drop),
    }
}
