//! What kubeadm writes on a Node object.

use std::time::Duration;

use kubewright_config::{CONTROL_PLANE_ROLE, NodeRegistration, Taint};
use kubewright_host::kube::{Api, Kind};
use kubewright_model::node::object::SOCKET_ANNOTATION;
use kubewright_model::{Context, Reporter, Result};
use serde_json::{Value, json};

use super::watch::Watch;

const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// Waits until the kubelet has made its Node.
pub fn await_node(api: &Api, name: &str, watch: &mut Watch<'_>, limit: Duration) -> Result<()> {
    let api = api.with_patience(Duration::ZERO);
    watch.until(&format!("the kubelet to register {name}"), limit, || match api.get(Kind::NODE, "", name) {
        Ok(Some(node)) if node["metadata"]["labels"].get("kubernetes.io/hostname").is_some() => Ok(()),
        Ok(_) => Err("there is no Node of that name".to_owned()),
        Err(error) => Err(error.to_string()),
    })
}

/// Gives the Node a control plane's labels, and the config's taints.
pub fn control_plane(api: &Api, registration: &NodeRegistration, reporter: &dyn Reporter) -> Result<()> {
    let taints = registration.taints.clone().unwrap_or_else(|| vec![Taint::control_plane()]);
    edit(api, &registration.name, |node| {
        for label in [CONTROL_PLANE_ROLE, NO_LOAD_BALANCERS] {
            node["metadata"]["labels"][label] = json!("");
        }
        node["spec"]["taints"] = with_taints(&node["spec"]["taints"], &taints);
    })?;
    let names: Vec<String> = taints.iter().map(|taint| format!("{}:{}", taint.key, taint.effect)).collect();
    let (name, taints) = (&registration.name, names.join(" "));
    reporter
        .step("mark-control-plane", &format!("Marked the node {name} as a control plane, with the taints [{taints}]"));
    Ok(())
}

/// Records the CRI socket on the Node, where kubeadm looks for it unless the node has an instance config.
pub fn cri_socket(api: &Api, registration: &NodeRegistration) -> Result<()> {
    // A patch, since the kubelet's user is refused a whole Node whose taints a controller has changed meanwhile.
    let (name, patch) =
        (&registration.name, json!({"metadata": {"annotations": {SOCKET_ANNOTATION: registration.cri_socket}}}));
    api.merge_patch(Kind::NODE, "", name, &patch).map(drop).context(format!("cannot annotate the Node {name}"))
}

fn edit(api: &Api, name: &str, change: impl Fn(&mut Value)) -> Result<()> {
    let doing = format!("cannot update the Node {name}");
    api.update(Kind::NODE, "", name, change).context(&doing)?.map(drop).context(format!("{doing}: it does not exist"))
}

fn with_taints(present: &Value, wanted: &[Taint]) -> Value {
    let is_replaced = |old: &&Value| wanted.iter().any(|new| old["key"] == *new.key && old["effect"] == *new.effect);
    let kept = present.as_array().into_iter().flatten().filter(|old| !is_replaced(old)).cloned();
    wanted.iter().map(|taint| json!(taint)).chain(kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_taints_stay_and_none_is_doubled() {
        let present = json!([{"key": "not-ready", "effect": "NoSchedule"}, Taint::control_plane()]);
        assert_eq!(with_taints(&present, &[Taint::control_plane()]), json!([present[1], present[0]]));
    }
}
