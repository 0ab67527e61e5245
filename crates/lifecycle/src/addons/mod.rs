//! CoreDNS and kube-proxy, each of which has one owner. Only an addon that is kubeadm's is ever changed.

mod changes;
mod marks;
mod merge;
mod survey;
#[cfg(test)]
mod tests;
pub mod transfer;

use std::fmt;

use kubewright_config::ClusterConfiguration;
use kubewright_host::kube::{Api, Kind};
use kubewright_render::Renderer;
use serde_json::Value;

pub use changes::Outcome;
pub use marks::Mark;
pub use survey::{Owner, Survey};

use crate::{Context, Reporter, Result};

/// An addon that kubeadm installs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Addon {
    CoreDns,
    KubeProxy,
}

impl Addon {
    /// Both, in the order of kubeadm's phases.
    pub const ALL: [Self; 2] = [Self::CoreDns, Self::KubeProxy];

    /// The name of its phase, its workload, its container and its ConfigMap.
    pub const fn name(self) -> &'static str {
        match self {
            Self::CoreDns => "coredns",
            Self::KubeProxy => "kube-proxy",
        }
    }

    /// The ClusterConfiguration's field that switches it off.
    pub const fn switch(self) -> &'static str {
        match self {
            Self::CoreDns => "dns.disabled",
            Self::KubeProxy => "proxy.disabled",
        }
    }

    /// Whether the config switches it off.
    pub fn is_disabled(self, cluster: &ClusterConfiguration) -> bool {
        match self {
            Self::CoreDns => cluster.dns.disabled,
            Self::KubeProxy => cluster.proxy.disabled,
        }
    }

    /// Its objects, as kubeadm would make them.
    pub fn objects(self, renderer: &Renderer) -> Result<Vec<Value>> {
        Ok(match self {
            Self::CoreDns => renderer.coredns_objects()?,
            Self::KubeProxy => renderer.kube_proxy_objects()?,
        })
    }

    const fn workload_kind(self) -> Kind<'static> {
        match self {
            Self::CoreDns => Kind::DEPLOYMENT,
            Self::KubeProxy => Kind::DAEMON_SET,
        }
    }
}

impl fmt::Display for Addon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::CoreDns { "CoreDNS" } else { self.name() })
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
