//! Hand edits: what people changed in a node's files, told apart from what a config gave them, and kept.

mod comments;
mod merge;
mod origins;
mod patches;

use kubewright_catalog::Component;
use kubewright_render::{Renderer, paths};
use serde_json::Value;

pub(crate) use comments::rewrite;
pub use comments::with_comments;
pub(crate) use merge::Sides;
pub(crate) use origins::{Origins, of_file};
pub(crate) use patches::{current_patches, patch_changes, recognise_patches};

use crate::Result;
use crate::observed::{kubelet_settings, manifest_settings};
use crate::settings::Settings;

/// The file that configures a component: its manifest, or the kubelet's `config.yaml`.
pub(crate) fn path_of(component: Component) -> String {
    if component == Component::Kubelet { paths::KUBELET_CONFIG.to_owned() } else { paths::manifest(component.name()) }
}

/// The content of that file, with no hand edit.
pub(crate) fn render(node: &Renderer<'_>, component: Component) -> Result<Value> {
    Ok(if component == Component::Kubelet { node.node_kubelet_config()? } else { node.pod(component)? })
}

/// The settings in that file that mean something.
pub(crate) fn settings_of(component: Component, content: &Value) -> Settings {
    if component == Component::Kubelet { kubelet_settings(content) } else { manifest_settings(content) }
}

/// Every component of the node that has such a file.
pub(crate) fn components(node: &Renderer<'_>) -> Vec<Component> {
    let pods = node.pod_components().into_iter().filter(|_| node.node.is_control_plane);
    pods.chain([Component::Kubelet]).collect()
}

/// Such as "3 hand edits".
pub fn counted(edits: usize) -> String {
    format!("{edits} hand edit{}", if edits == 1 { "" } else { "s" })
}
