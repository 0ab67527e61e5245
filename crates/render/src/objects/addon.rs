//! The addons, by name.

use std::fmt;

use kubewright_config::ClusterConfiguration;
use serde_json::Value;

use crate::{Renderer, Result};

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

    /// The phase that installs it.
    pub const fn phase(self) -> &'static str {
        match self {
            Self::CoreDns => "addon/coredns",
            Self::KubeProxy => "addon/kube-proxy",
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
        match self {
            Self::CoreDns => renderer.coredns_objects(),
            Self::KubeProxy => renderer.kube_proxy_objects(),
        }
    }
}

impl fmt::Display for Addon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::CoreDns { "CoreDNS" } else { self.name() })
    }
}
