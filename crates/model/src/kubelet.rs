//! The kubelet that runs: its command line, and the config that it says it has.

use std::time::{Duration, SystemTime};

use kubewright_config::Arg;
use kubewright_render::{parse_kubelet_flags_file, paths};
use serde_json::Value;

use crate::Result;
use crate::files::Files;
use crate::settings::{Setting, Settings, settings};

pub const SOCKET_FLAG: &str = "container-runtime-endpoint";
pub const PAUSE_FLAG: &str = "pod-infra-container-image";
/// kubeadm set these when the node joined, from what only it knew.
pub const KUBEADM_FLAGS: [&str; 4] = [SOCKET_FLAG, PAUSE_FLAG, "hostname-override", "register-with-taints"];
/// How many minor releases a kubelet may be behind its control plane.
pub const KUBELET_SKEW: u16 = 3;

/// The kubelet changes these itself: it asks the runtime, hides a secret, or works them out from others.
const NOT_AS_WRITTEN: [&str; 4] = ["cgroupDriver", "staticPodURLHeader", "containerRuntimeEndpoint", "logging.options"];

/// The kubelet's process.
#[derive(Clone)]
pub struct RunningKubelet {
    pub flags: Vec<Arg>,
    pub started: SystemTime,
}

impl RunningKubelet {
    /// Whether it started after the file was last written.
    pub fn has_read(&self, disk: &dyn Files, path: &str) -> bool {
        // A process's start is known to a hundredth of a second.
        !disk.changed_since(path, self.started + Duration::from_millis(20))
    }

    /// Each file of its `--config-dir` with its settings, which win over those of `config.yaml`.
    pub fn drop_ins(&self, disk: &dyn Files) -> Vec<(String, Settings)> {
        let folder = Arg::last_value(&self.flags, "config-dir");
        let files = folder.and_then(|folder| disk.children(folder).ok()).unwrap_or_default().into_iter();
        let files = files.filter(|path| path.ends_with(".conf"));
        files.filter_map(|path| Some((path.clone(), settings(&disk.yaml_or_null(&path).ok()?)))).collect()
    }
}

/// The flags in `kubeadm-flags.env`.
pub fn written_flags(disk: &dyn Files) -> Result<Vec<Arg>> {
    let text = disk.content(paths::KUBELET_FLAGS)?.map(|content| content.0).unwrap_or_default();
    Ok(parse_kubelet_flags_file(&String::from_utf8_lossy(&text)))
}

/// Whether a kubelet with the settings `running` has this value of its config file in effect.
pub fn is_in_effect(setting: &Setting, written: &Value, running: &Settings) -> bool {
    let is_derived = NOT_AS_WRITTEN.iter().any(|name| setting.is_under(name))
        || setting.0.last().is_some_and(|key| key == "cpu")
            && running.contains_key(&Setting::named("reservedSystemCPUs"));
    match (running.get(setting), written) {
        _ if is_derived => true,
        // An empty value is left out, and gets the default.
        (None, _) => *written == 0 || *written == false || *written == "" || *written == "0s",
        (Some(Value::String(_)), Value::String(empty)) if empty.is_empty() => true,
        // A relative path is made absolute.
        (Some(Value::String(actual)), Value::String(text)) => actual == text || actual.ends_with(&format!("/{text}")),
        (Some(Value::Number(actual)), Value::Number(number)) => actual.as_f64() == number.as_f64(),
        // The kubelet adds defaults to the objects in a list, and writes their quantities in its own way.
        (Some(Value::Array(actual)), Value::Array(items)) if items.iter().any(Value::is_object) => {
            actual.len() == items.len()
        }
        (Some(actual), _) => actual == written,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_in_effect_as_the_kubelet_spells_it() {
        let running =
            settings(&json!({"maxPods": 200, "tlsCertFile": "/var/lib/kubelet/a.crt", "memoryThrottlingFactor": 1.0}));
        let holds = |name: &str, value: Value| is_in_effect(&Setting::named(name), &value, &running);
        assert!(
            holds("maxPods", json!(200)) && holds("tlsCertFile", json!("a.crt")) && holds("readOnlyPort", json!(0))
        );
        assert!(holds("memoryThrottlingFactor", json!(1)));
        assert!(!holds("maxPods", json!(30)) && !holds("unknownToThisRelease", json!(true)));
    }
}
