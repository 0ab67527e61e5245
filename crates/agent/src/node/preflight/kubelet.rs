//! The kubelet that a machine is checked for.

use kubewright_catalog::{Minor, boolean};
use kubewright_config::Arg;
use kubewright_model::Result;
use kubewright_render::Renderer;
use serde_json::Value;

use crate::input::installed_kubelet;

/// A kubelet as it will run. Its release need not be the cluster's.
#[derive(Debug, Clone)]
pub struct Kubelet {
    pub minor: Minor,
    pub config: Value,
    pub flags: Vec<Arg>,
}

impl Kubelet {
    /// The installed one, with the files that `init` or `join` will give it.
    pub fn of_new_node(node: &Renderer<'_>) -> Result<Self> {
        Ok(Self {
            minor: installed_kubelet().as_ref().unwrap_or(&node.version).minor(),
            config: node.node_kubelet_config()?,
            flags: node.kubelet_flags().into_iter().map(|flag| Arg::new(flag.name, flag.value)).collect(),
        })
    }

    /// A flag beats the config.
    pub(super) fn cgroup_driver(&self) -> &str {
        Arg::last_value(&self.flags, "cgroup-driver").or(self.config["cgroupDriver"].as_str()).unwrap_or("cgroupfs")
    }

    /// What the user chose, if anything.
    pub(super) fn fails_on_cgroup_v1(&self) -> Option<bool> {
        Arg::last_value(&self.flags, "fail-cgroupv1").and_then(boolean).or(self.config["failCgroupV1"].as_bool())
    }

    /// Whether it takes the cgroup driver from a runtime that tells, whatever its own setting.
    pub(super) fn asks_runtime(&self) -> bool {
        const GATE: &str = "KubeletCgroupDriverFromCRI";
        let gates =
            self.flags.iter().filter(|flag| flag.name == "feature-gates").flat_map(|flag| flag.value.split(','));
        let flagged = gates.filter_map(|gate| gate.split_once('=')).rfind(|(name, _)| name.trim() == GATE);
        let chosen =
            flagged.and_then(|(_, value)| boolean(value.trim())).or(self.config["featureGates"][GATE].as_bool());
        chosen.unwrap_or(self.minor >= Minor(31))
    }
}
