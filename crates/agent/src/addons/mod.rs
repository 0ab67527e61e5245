//! Installs an addon, and follows its new Pods.

pub(crate) mod proxy;
mod rollout;

use kubewright_host::kube::{Api, Kind};
use kubewright_model::{Context, Reporter, Result};
use kubewright_planner::addons::{Addon, Survey};
use kubewright_render::Renderer;

pub(crate) use rollout::{Rollout, Trial, is_ready};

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
                .map_err(Into::into)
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
