//! Whether a static Pod's process is what its manifest says.

use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_host::cri::Container;
use kubewright_host::process::Process;
use kubewright_render::{PodView, flags_in};
use serde_json::Value;

use super::flag_settings;
use crate::settings::{Difference, differences};

/// From the flags of `pod` to those of its container's process. A process that cannot be seen has none.
pub fn process_differences(component: Component, pod: &Value, container: &Container) -> Vec<Difference> {
    let mut written = PodView::new(component, pod).flags;
    // A shell's script has its flags inside one word.
    let Some(process) = Process::of_container(&container.id).filter(|_| !written.is_empty()) else { return Vec::new() };
    let mut running: Vec<_> =
        flags_in(process.words.iter().map(String::as_str)).map(|(name, value)| Arg::new(name, value)).collect();
    // Until the runtime has started the program, the process is the runtime's own.
    if running.is_empty() {
        return Vec::new();
    }
    // The kubelet fills in variables.
    let filled: Vec<_> = written.iter().filter(|flag| flag.value.contains('$')).map(|flag| flag.name.clone()).collect();
    [&mut written, &mut running].into_iter().for_each(|flags| flags.retain(|flag| !filled.contains(&flag.name)));
    differences(&flag_settings(&written), &flag_settings(&running))
}
