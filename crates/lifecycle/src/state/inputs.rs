//! The user's files that the control plane reads, and a copy of each as it was when it last worked.

use kubewright_catalog::{Component, PathRole};
use kubewright_host::disk;
use kubewright_render::{Renderer, paths};
use serde_json::Value;

use crate::Result;
use crate::encryption::Keys;
use crate::journal::Content;
use crate::settings::{pod_flag, pod_flags};

pub(super) const COPIES: &str = "/var/lib/kubewright/inputs";
pub(crate) const ENCRYPTION_FLAG: &str = "encryption-provider-config";
/// The API server watches these files.
const RELOADED: [&str; 7] = [
    "authentication-config",
    "authorization-config",
    "client-ca-file",
    "requestheader-client-ca-file",
    "tls-cert-file",
    "tls-private-key-file",
    "tls-sni-cert-key",
];

/// A file that a component reads.
#[derive(Debug, Clone)]
pub struct Input {
    pub component: Component,
    /// The flag that leads to it.
    pub flag: String,
    /// Where it is on the node.
    pub path: String,
    /// `None` if it cannot be read.
    pub content: Option<Content>,
    /// The component notices new content by itself.
    pub reloaded: bool,
}

/// The inputs of every static Pod that `renderer` gives.
pub fn of_node(renderer: &Renderer<'_>) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for component in renderer.pod_components().into_iter().filter(|_| renderer.node.is_control_plane) {
        inputs.extend(of_pod(renderer, component, &renderer.pod(component)?));
    }
    Ok(inputs)
}

/// The inputs of one Pod, less the certificates and kubeconfigs that kubeadm makes.
pub fn of_pod(renderer: &Renderer<'_>, component: Component, pod: &Value) -> Vec<Input> {
    let own = renderer.default_flags(component);
    let mut inputs = Vec::new();
    for (flag, value) in pod_flags(pod) {
        let Some(usage) = component.path_use(flag).filter(|usage| usage.role == PathRole::InputFile) else { continue };
        for path in usage.paths(value).into_iter().filter(|path| !own.iter().any(|flag| flag.value == *path)) {
            let Some((path, in_folder)) = on_node(pod, path) else { continue };
            // A file that is mounted alone stays the old one in the Pod when an editor replaces it.
            let reloaded = in_folder && component == Component::ApiServer && reloads(pod, flag);
            let content = disk::read(&path).ok().map(Content);
            inputs.push(Input { component, flag: flag.to_owned(), path, content, reloaded });
        }
    }
    inputs
}

fn reloads(pod: &Value, flag: &str) -> bool {
    let automatic = pod_flag(pod, "encryption-provider-config-automatic-reload") == Some("true");
    RELOADED.contains(&flag) || (flag == ENCRYPTION_FLAG && automatic)
}

/// The node's path for one inside a Pod's first container, and whether it is reached through a mounted folder.
pub(crate) fn on_node(pod: &Value, path: &str) -> Option<(String, bool)> {
    let path = paths::join("/", path);
    let mounts = pod["spec"]["containers"][0]["volumeMounts"].as_array()?.iter();
    let covering =
        mounts.filter_map(|mount| Some((mount, paths::strip(&path, &paths::clean(mount["mountPath"].as_str()?))?)));
    let (mount, rest) = covering.min_by_key(|(_, rest)| rest.len())?;
    let volume = pod["spec"]["volumes"].as_array()?.iter().find(|volume| volume["name"] == mount["name"])?;
    let source = paths::join(volume["hostPath"]["path"].as_str()?, mount["subPath"].as_str().unwrap_or_default());
    Some((paths::join(&source, rest), !rest.is_empty()))
}

/// The encryption config among `inputs`.
pub fn encryption_config(inputs: &[Input]) -> Option<&Input> {
    inputs.iter().rfind(|input| input.flag == ENCRYPTION_FLAG)
}

/// The keys of the encryption config among `inputs`.
pub fn keys(inputs: &[Input]) -> Keys {
    encryption_config(inputs)
        .and_then(|input| input.content.as_ref())
        .map(|text| Keys::parse(&text.0))
        .unwrap_or_default()
}

/// Where the last good content of the file at `path` is kept.
pub fn copy_path(path: &str) -> String {
    paths::join(COPIES, path)
}

/// The last good content of the file at `path`, if kubewright has seen any.
pub fn last_good(path: &str) -> Option<Content> {
    disk::read(copy_path(path)).ok().map(Content)
}

pub(super) fn keep_copies(inputs: &[Input]) -> Result<()> {
    let mut readable = inputs.iter().filter_map(|input| Some((&input.path, input.content.as_ref()?)));
    Ok(readable.try_for_each(|(path, content)| disk::write(copy_path(path), &content.0, 0o600))?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_innermost_mount_leads_to_the_file() {
        let pod = json!({"spec": {
            "containers": [{"volumeMounts": [{"name": "a", "mountPath": "/in/"}, {"name": "b", "mountPath": "/in/b.yaml"}]}],
            "volumes": [{"name": "a", "hostPath": {"path": "/srv/a"}}, {"name": "b", "hostPath": {"path": "/srv/other.yaml"}}]}});
        assert_eq!(on_node(&pod, "/in/x/y"), Some(("/srv/a/x/y".to_owned(), true)));
        assert_eq!(on_node(&pod, "/in/b.yaml"), Some(("/srv/other.yaml".to_owned(), false)));
        assert_eq!(on_node(&pod, "/inside"), None);
    }
}
