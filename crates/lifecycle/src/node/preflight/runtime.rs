//! Settings that the container runtime has a say in too.

use kubewright_host::cri::Runtime;
use kubewright_render::Renderer;

use super::Preflight;

impl Preflight<'_> {
    /// Warns where the runtime's own setting is the one that will count.
    pub fn runtime_agrees(&self, runtime: &Runtime, renderer: &Renderer<'_>) {
        let pause = renderer.pause_image();
        let sandbox = runtime.status().ok().and_then(|status| status.sandbox_image);
        if let Some(own) = sandbox.filter(|own| *own != pause && !runtime.has_image(own).unwrap_or(false)) {
            let advice = format!("no Pod starts unless it can be pulled; {pause} is the one that is pulled ahead");
            self.warn("SandboxImage", &format!("the runtime's sandbox image is {own}, and {advice}"));
        }
        let config = renderer.node_kubelet_config().unwrap_or_default();
        if let (Ok(Some(own)), Some(wanted)) = (runtime.cgroup_driver(), config["cgroupDriver"].as_str())
            && own != wanted
        {
            self.warn("CgroupDriver", &format!("the runtime uses {own}, but the kubelet's cgroupDriver is {wanted}"));
        }
    }
}
