//! CoreDNS and kube-proxy, each of which has one owner. Only an addon that is kubeadm's is ever changed.

mod changes;
mod marks;
mod merge;
mod survey;
#[cfg(test)]
mod tests;
pub mod transfer;

use kubewright_host::kube::{Api, Kind};
use kubewright_render::Renderer;

pub use changes::Outcome;
pub use kubewright_render::objects::Addon;
pub use marks::Mark;
pub use survey::{Owner, Survey};

use crate::{Context, Reporter, Result};

const fn workload_kind(addon: Addon) -> Kind<'static> {
    match addon {
        Addon::CoreDns => Kind::DEPLOYMENT,
        Addon::KubeProxy => Kind::DAEMON_SET,
    }
}

/// What a change of config from `before` to `after` does to an addon. It never installs one.
pub fn plan(api: &Api, addon: Addon, before: &Renderer, after: &Renderer) -> Result<Outcome> {
    let wanted = addon.objects(after)?;
    Ok(Survey::read(api, addon, &wanted)?.update(&after.cluster, &addon.objects(before)?, &wanted))
}

/// `init phase addon`: creates an addon or brings it up to date, unless it is somebody else's.
pub fn install(api: &Api, addon: Addon, renderer: &Renderer, reporter: &dyn Reporter) -> Result<()> {
    let wanted = addon.objects(renderer)?;
    let outcome = Survey::read(api, addon, &wanted)?.install(&wanted);
    for change in &outcome.changes {
        let object = change.object();
        let written = match change.before {
            None => api.create_if_missing(object).map(drop),
            Some(_) => Kind::locate(object)
                .and_then(|(kind, namespace, name)| api.merge_patch(kind, namespace, name, &change.patch()).map(drop)),
        };
        written.context(format!("cannot {change:?}"))?;
    }
    outcome.notes.iter().for_each(|note| reporter.step("addons", note));
    outcome.warnings.iter().for_each(|warning| reporter.warn(warning));
    if outcome.is_ours {
        reporter.step("addons", &format!("Applied essential addon: {addon}"));
    }
    Ok(())
}
