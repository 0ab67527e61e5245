//! The kubelet that runs: its command line, and the config that it says it has.

use std::time::{Duration, SystemTime};

use kubewright_config::Arg;
use kubewright_host::kube::{self, Api};
use kubewright_host::process::Process;
use kubewright_host::{disk, systemd};
use kubewright_render::flags_in;
use serde_json::Value;

use crate::node::kubelet::UNIT;
use crate::node::static_pod::changed_since;
use crate::settings::{Setting, Settings, settings};

/// The kubelet changes these itself: it asks the runtime, hides a secret, or works them out from others.
const NOT_AS_WRITTEN: [&str; 4] = ["cgroupDriver", "staticPodURLHeader", "containerRuntimeEndpoint", "logging.options"];

/// The kubelet's process.
#[derive(Clone)]
pub struct RunningKubelet {
    pub flags: Vec<Arg>,
    started: SystemTime,
}

impl RunningKubelet {
    /// `None` if it does not run, or not as a service.
    pub fn find() -> Option<Self> {
        let process = Process::with_id(systemd::is_present().then(|| systemd::unit(UNIT).ok())??.pid?)?;
        let flags = flags_in(process.words.iter().map(String::as_str))
            .map(|(name, value)| Arg::new(name.replace('_', "-"), value));
        Some(Self { flags: flags.collect(), started: process.started })
    }

    /// Whether it started after the file was last written.
    pub fn has_read(&self, path: &str) -> bool {
        // A process's start is known to a hundredth of a second.
        !changed_since(path, self.started + Duration::from_millis(20))
    }

    /// Each file of its `--config-dir` with its settings, which win over those of `config.yaml`.
    pub fn drop_ins(&self) -> Vec<(String, Settings)> {
        let folder = Arg::last_value(&self.flags, "config-dir");
        let files = folder.and_then(|folder| disk::list(folder).ok()).unwrap_or_default().into_iter();
        let files = files.filter(|path| path.extension().is_some_and(|ending| ending == "conf"));
        let read = |path: std::path::PathBuf| {
            Some((path.display().to_string(), settings(&crate::journal::Content(disk::read(&path).ok()?).yaml())))
        };
        files.filter_map(read).collect()
    }
}

/// The settings of a node's kubelet, as its `/configz` gives them. Only an administrator may ask.
pub fn settings_in_effect(api: &Api, node: &str) -> kube::Result<Settings> {
    let text = api.hasty(Duration::from_secs(5)).get_text(&format!("/api/v1/nodes/{node}/proxy/configz"))?;
    Ok(settings(&serde_json::from_str::<Value>(&text).unwrap_or_default()["kubeletconfig"]))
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
