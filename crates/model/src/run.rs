//! The running container of a static Pod, and how it relates to its files and its mirror Pod.

use std::time::SystemTime;

use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_render::{PodView, flags_in};
use serde_json::Value;

use crate::files::Files;
use crate::settings::{Difference, differences, flag_settings};

/// One run of a component.
#[derive(Debug, Clone)]
pub struct Run {
    pub started: Option<SystemTime>,
    pub pod_uid: Option<String>,
    /// The command line of its process, if that was looked at and found.
    pub words: Vec<String>,
}

impl Run {
    /// Whether a file was written after it started.
    pub fn predates(&self, disk: &dyn Files, path: &str) -> bool {
        self.started.is_some_and(|started| disk.changed_since(path, started))
    }

    /// Whether a mirror Pod is of this run. The kubelet replaces that some seconds after the Pod itself.
    pub fn is_mirrored_by(&self, mirror: &Value) -> bool {
        self.pod_uid.as_deref() == mirror["metadata"]["annotations"]["kubernetes.io/config.hash"].as_str()
    }
}

/// From the flags of `pod` to those among the `words` of its process.
pub fn process_differences(component: Component, pod: &Value, words: &[String]) -> Vec<Difference> {
    let mut written = PodView::new(component, pod).flags;
    let mut running: Vec<_> =
        flags_in(words.iter().map(String::as_str)).map(|(name, value)| Arg::new(name, value)).collect();
    // Until the runtime has started the program, the process is the runtime's own. A shell's script has its flags
    // inside one word.
    if running.is_empty() || written.is_empty() {
        return Vec::new();
    }
    // The kubelet fills in variables.
    let filled: Vec<_> = written.iter().filter(|flag| flag.value.contains('$')).map(|flag| flag.name.clone()).collect();
    [&mut written, &mut running].into_iter().for_each(|flags| flags.retain(|flag| !filled.contains(&flag.name)));
    differences(&flag_settings(&written), &flag_settings(&running))
}
