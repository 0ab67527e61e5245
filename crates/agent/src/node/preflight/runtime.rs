//! Settings that the container runtime has a say in too.

use kubewright_catalog::Minor;
use kubewright_host::cri::{Cgroups, Runtime};
use kubewright_model::Result;
use kubewright_render::{Quirk, Renderer};

use super::{Kubelet, Preflight};

impl Preflight<'_> {
    /// The checks of a new node that need its kubelet's config.
    pub fn kubelet_fits(&mut self, runtime: &Runtime, node: &Renderer<'_>) -> Result<&mut Self> {
        let kubelet = Kubelet::of_new_node(node)?;
        self.sandbox_image(runtime, &node.pause_image());
        Ok(self.cgroup_version(&kubelet).runtime_cgroups(runtime, &kubelet, node.release.minor()))
    }

    /// Warns of a runtime that does not go with the kubelet. `release` is the cluster's.
    pub fn runtime_cgroups(&mut self, runtime: &Runtime, kubelet: &Kubelet, release: Minor) -> &mut Self {
        // One that does not answer has a check of its own.
        let Ok(cgroups) = runtime.cgroups() else { return self };
        if !cgroups.tells_kubelet && Quirk::ChecksRuntimeVersion.holds(release) {
            let effect = "a later kubelet will not start with it: upgrade it (containerd to 2.0 or later)";
            self.warn("ContainerRuntimeVersion", &format!("the runtime lacks the CRI's RuntimeConfig, and {effect}"));
        }
        if let Some(own) = clashing_driver(cgroups, kubelet) {
            let clash = format!("the runtime uses {own} and the kubelet {}", kubelet.cgroup_driver());
            let way_out =
                "make the kubelet's cgroupDriver and the runtime's setting (containerd's SystemdCgroup) agree";
            self.warn("CgroupDriver", &format!("{clash}, so Pods may fail or keep restarting: {way_out}"));
        }
        self
    }

    fn sandbox_image(&self, runtime: &Runtime, pause: &str) {
        let sandbox = runtime.sandbox_image().ok().flatten();
        if let Some(own) = sandbox.filter(|own| own != pause && !runtime.has_image(own).unwrap_or(false)) {
            let advice = format!("no Pod starts unless it can be pulled; {pause} is the one that is pulled ahead");
            self.warn("SandboxImage", &format!("the runtime's sandbox image is {own}, and {advice}"));
        }
    }
}

/// The runtime's driver, if the kubelet will use another.
fn clashing_driver(cgroups: Cgroups, kubelet: &Kubelet) -> Option<&'static str> {
    let follows_runtime = cgroups.tells_kubelet && kubelet.asks_runtime();
    cgroups.driver.filter(|own| !follows_runtime && *own != kubelet.cgroup_driver())
}

#[cfg(test)]
mod tests {
    use kubewright_config::Arg;
    use serde_json::json;

    use super::*;

    #[test]
    fn drivers_clash_only_where_the_kubelet_does_not_follow_the_runtime() {
        let gate = |value| Some(("feature-gates", value));
        for (tells_kubelet, minor, flag, clashes) in [
            (false, 34, None, true),
            (false, 34, Some(("cgroup-driver", "cgroupfs")), false),
            (true, 34, None, false),
            (true, 30, None, true),
            (true, 30, gate("A=false,KubeletCgroupDriverFromCRI=true"), false),
            (true, 33, gate("KubeletCgroupDriverFromCRI=false"), true),
        ] {
            let flags = flag.map(|(name, value)| Arg::new(name, value)).into_iter().collect();
            let kubelet = Kubelet { minor: Minor(minor), config: json!({"cgroupDriver": "systemd"}), flags };
            let cgroups = Cgroups { driver: Some("cgroupfs"), tells_kubelet };
            assert_eq!(clashing_driver(cgroups, &kubelet).is_some(), clashes, "{cgroups:?} {kubelet:?}");
        }
    }
}
