//! CoreDNS and kube-proxy, each of which has one owner. Only an addon that is kubeadm's is ever changed.

mod changes;
mod corefile;
mod marks;
mod merge;
mod rollout;
mod survey;
#[cfg(test)]
mod tests;
pub mod transfer;

use kubewright_catalog::Version;
use kubewright_host::kube::{Api, Kind};
use kubewright_render::Renderer;

pub use changes::Outcome;
pub use kubewright_render::objects::Addon;
pub use marks::Mark;
pub(crate) use rollout::{Rollout, Trial};
pub use survey::{Owner, Survey};

use crate::node::preflight::Preflight;
use crate::observed::Observed;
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

/// Stops an upgrade whose CoreDNS could not start on the cluster's Corefile. The addons come with the last control
/// plane, but the first is the time to say so.
pub(crate) fn check_corefile(
    seen: &Observed,
    target: &Version,
    drops_hand_edits: bool,
    mut preflight: Preflight<'_>,
) -> Result<()> {
    let (addon, previous) = (Addon::CoreDns, seen.patched()?);
    let (installed, mut wanted) = (addon.objects(&previous)?, addon.objects(&previous.at_version(target))?);
    let survey = Survey::read(&seen.api, addon, &wanted)?;
    if !drops_hand_edits {
        survey.keep_repository(&installed, &mut wanted);
    }
    let outcome = survey.upgrade(&previous.cluster, &installed, &wanted);
    outcome.refusals.into_iter().for_each(|refusal| preflight.error("CoreDNSMigration", refusal));
    preflight.finish()
}

/// `init phase addon`: creates an addon or brings it up to date, unless it is somebody else's.
pub fn install(api: &Api, addon: Addon, renderer: &Renderer, reporter: &dyn Reporter) -> Result<()> {
    let wanted = addon.objects(renderer)?;
    let outcome = Survey::read(api, addon, &wanted)?.install(&wanted);
    outcome.require_safe()?;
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
