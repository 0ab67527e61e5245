//! Which differences between what is rendered and what is there mean something.

use kubewright_config::Arg;
use kubewright_render::paths::OPTIONAL_CA_DIRS;
use serde_json::{Value, json};

use super::{Difference, Setting, Settings, differences, pod_settings, settings};

/// A manifest's settings. The CA folders that kubeadm mounts wherever it happens to find them are left out.
pub fn manifest_settings(pod: &Value) -> Settings {
    let is_ca_folder = |setting: &Setting| match setting.0.as_slice() {
        [list, path, ..] if list == "volumeMounts" => OPTIONAL_CA_DIRS.contains(&path.as_str()),
        [list, name, ..] if list == "volumes" => {
            OPTIONAL_CA_DIRS.iter().any(|path| path.replace('/', "-") == format!("-{name}"))
        }
        _ => false,
    };
    let mut found = pod_settings(pod);
    found.retain(|setting, value| !(is_ca_folder(setting) || setting.is_under("volumes") && *value == ""));
    found
}

/// From a manifest to its mirror Pod, in which the kubelet and the API server have filled in their defaults.
pub fn mirror_differences(manifest: &Value, mirror: &Value) -> Vec<Difference> {
    mirror_departures(&manifest_settings(manifest), mirror)
}

/// [`mirror_differences`], from a manifest's settings.
pub fn mirror_departures(manifest: &Settings, mirror: &Value) -> Vec<Difference> {
    let has_no_default = |setting: &Setting| {
        let key = setting.0.first().map_or("", String::as_str);
        key.starts_with('-') || ["command", "args", "env", "volumes", "volumeMounts"].contains(&key)
    };
    let mut found = differences(manifest, &manifest_settings(mirror));
    found.retain(|Difference { setting, from, to }| match from {
        None => has_no_default(setting),
        // The kubelet adds the node's name. Admission may rewrite the rest, which never reaches the real Pod.
        Some(_)
            if ["metadata.name", "imagePullPolicy", "spec.nodeSelector"].iter().any(|name| setting.is_under(name)) =>
        {
            false
        }
        Some(_) if setting.0.first().is_some_and(|key| key.starts_with('-')) => true,
        Some(wanted) => !holds(to.as_ref().unwrap_or(&Value::Null), wanted),
    });
    found
}

/// Whether `stored` is `wanted` with defaults added and empty values left out.
fn holds(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| holds(&stored[key], value)),
        (Value::Array(stored), Value::Array(wanted)) => {
            wanted.iter().all(|item| stored.iter().any(|own| holds(own, item)))
        }
        (Value::Null, _) => *wanted == "" || *wanted == 0 || *wanted == false,
        _ => stored == wanted,
    }
}

/// A KubeletConfiguration's settings, less the empty ones that Go writes out and that differ by kubeadm's release.
pub fn kubelet_settings(config: &Value) -> Settings {
    let mut found = settings(config);
    found.retain(|setting, value| {
        let is_empty = *value == "0s" || (setting.is_under("logging") && (*value == "0" || *value == 0));
        !is_empty && !setting.is_under("containerRuntimeEndpoint")
    });
    found
}

/// The kubelet's flags, as settings with their dashes.
pub fn flag_settings(flags: &[Arg]) -> Settings {
    let words: Vec<_> = flags.iter().map(|flag| format!("--{}={}", flag.name, flag.value)).collect();
    pod_settings(&json!({"spec": {"containers": [{"command": words}]}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_differs_by_its_flags_and_not_by_its_defaults() {
        let manifest = json!({"metadata": {"name": "a"}, "spec": {"hostPID": false,
            "containers": [{"command": ["a", "--gone="], "imagePullPolicy": "Never", "ports": [{"containerPort": 1}]}],
            "volumes": [{"name": "etc-pki", "hostPath": {"path": "/etc/pki"}}]}});
        let mirror = json!({"metadata": {"name": "a-node1", "uid": "1"}, "spec": {"dnsPolicy": "ClusterFirst",
            "containers": [{"command": ["a", "--v=4"], "ports": [{"containerPort": 1, "hostPort": 1}]}]}});
        let found: Vec<_> = mirror_differences(&manifest, &mirror).iter().map(ToString::to_string).collect();
        assert_eq!(found, [r#"--gone: "" -> (not set)"#, "--v: (not set) -> 4"]);
    }
}
