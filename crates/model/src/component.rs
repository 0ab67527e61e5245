//! The one file that configures each component of a node.

use kubewright_catalog::Component;
use kubewright_render::{Renderer, paths};
use serde_json::Value;

use crate::Result;
use crate::settings::{Settings, kubelet_settings, manifest_settings};

/// The file that configures a component: its manifest, or the kubelet's `config.yaml`.
pub fn path_of(component: Component) -> String {
    if component == Component::Kubelet { paths::KUBELET_CONFIG.to_owned() } else { paths::manifest(component.name()) }
}

/// The content of that file, with no hand edit.
pub fn render(node: &Renderer<'_>, component: Component) -> Result<Value> {
    Ok(if component == Component::Kubelet { node.node_kubelet_config()? } else { node.pod(component)? })
}

/// The settings in that file that mean something.
pub fn settings_of(component: Component, content: &Value) -> Settings {
    if component == Component::Kubelet { kubelet_settings(content) } else { manifest_settings(content) }
}

/// Every component of the node that has such a file.
pub fn components(node: &Renderer<'_>) -> Vec<Component> {
    let pods = node.pod_components().into_iter().filter(|_| node.node.is_control_plane);
    pods.chain([Component::Kubelet]).collect()
}
