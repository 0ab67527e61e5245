//! Reading what kubewright and stock kubeadm print and write.

use anyhow::{Context, Result, anyhow};
use kubewright_lab::{Machine, Output};
use serde_json::Value;

/// The first document of a YAML text.
pub fn yaml(text: &str) -> Result<Value> {
    kubewright_yaml::parse_json_value("output", text).map_err(|error| anyhow!("{}: {text}", error.message))
}

/// The findings that `check --output json` printed.
pub fn findings(output: &Output) -> Result<Vec<Value>> {
    output.json()?["findings"].as_array().cloned().with_context(|| format!("no list of findings: {output}"))
}

/// The command in the manifest of a static Pod, such as `etcd`.
pub fn static_pod_command(machine: &Machine, pod: &str) -> Result<Vec<String>> {
    let mut manifest = yaml(&machine.read(&format!("/etc/kubernetes/manifests/{pod}.yaml"))?)?;
    Ok(serde_json::from_value(manifest["spec"]["containers"][0]["command"].take())?)
}

/// The text of the cluster's ClusterConfiguration.
pub fn stored_config(machine: &Machine) -> Result<String> {
    let map = machine.get("-n kube-system configmap kubeadm-config")?;
    Ok(map["data"]["ClusterConfiguration"].as_str().context("kubeadm-config holds no ClusterConfiguration")?.to_owned())
}
