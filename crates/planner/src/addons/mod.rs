//! CoreDNS and kube-proxy, each of which has one owner. Only an addon that is kubeadm's is ever changed.

pub(crate) mod changes;
mod corefile;
pub(crate) mod marks;
mod merge;
pub(crate) mod survey;
#[cfg(test)]
mod tests;

use kubewright_model::Result;
use kubewright_model::objects::{Kind, Objects};
use kubewright_render::Renderer;

pub use changes::Outcome;
pub use kubewright_render::objects::Addon;
pub use marks::Mark;
pub use survey::{Owner, Survey};

pub(crate) const fn workload_kind(addon: Addon) -> Kind<'static> {
    match addon {
        Addon::CoreDns => Kind::DEPLOYMENT,
        Addon::KubeProxy => Kind::DAEMON_SET,
    }
}

/// What a change of config from `before` to `after` does to an addon. It never installs one.
pub fn plan(api: &dyn Objects, addon: Addon, before: &Renderer, after: &Renderer) -> Result<Outcome> {
    let wanted = addon.objects(after)?;
    Ok(Survey::read(api, addon, &wanted)?.update(&after.cluster, &addon.objects(before)?, &wanted))
}
