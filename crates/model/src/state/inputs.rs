//! The user's files that the control plane reads, and a copy of each as it was when it last worked.

use kubewright_catalog::Version;
use kubewright_catalog::{Component, PathRole, boolean};
use kubewright_config::Documents;
use kubewright_render::{HostFacts, NodeSettings};
use kubewright_render::{Need, PodView, Renderer, Sight, paths};
use serde_json::Value;

use crate::encryption::Keys;
use crate::files::{Content, Files};
use crate::places;

pub const ENCRYPTION_FLAG: &str = "encryption-provider-config";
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

/// Parts of the flags that name what a server or a client proves itself with.
const OWN_IDENTITY: [&str; 7] =
    ["cert-file", "certfile", "key-file", "keyfile", "cert-key", "client-certificate", "client-key"];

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
    /// Every control plane should have the same content, as it need not of its own certificate.
    pub is_shared: bool,
}

/// The inputs of every static Pod of the node, each of which `pod` gives.
pub fn of_node(disk: &dyn Files, renderer: &Renderer<'_>, pod: impl Fn(Component) -> Value) -> Vec<Input> {
    let components = renderer.pod_components().into_iter().filter(|_| renderer.node.is_control_plane);
    components.flat_map(|component| of_pod(disk, renderer, component, &pod(component))).collect()
}

/// The inputs of one Pod, less the certificates and kubeconfigs that kubeadm makes.
pub fn of_pod(disk: &dyn Files, renderer: &Renderer<'_>, component: Component, pod: &Value) -> Vec<Input> {
    let view = PodView::new(component, pod);
    let input = |need: Need| {
        let Sight::Mounted { mount, host_path: Some(path) } = need.sight else { return None };
        if need.role != PathRole::InputFile || renderer.will_be_made(&path) {
            return None;
        }
        // A file that is mounted alone stays the old one in the Pod when an editor replaces it.
        let is_watched = component == Component::ApiServer && need.via.is_empty() && reloads(&view, &need.flag);
        let (reloaded, content) = (is_watched && mount.mount_path != need.path, disk.content(&path).ok().flatten());
        let is_own = OWN_IDENTITY.iter().any(|part| need.flag.contains(part))
            && !need.flag.starts_with("service-account")
            || !need.via.is_empty() && content.as_ref().is_some_and(|it| it.0.starts_with(b"-----BEGIN"))
            || component == Component::Etcd && need.flag == "config-file";
        Some(Input { component, flag: need.flag, path, content, reloaded, is_shared: !is_own })
    };
    renderer.needs(component, &view).into_iter().filter_map(input).collect()
}

/// Every path that a Pod will open. That follows from its own flags, whatever the config and the release.
pub fn needs(disk: &dyn Files, component: Component, pod: &Value) -> Vec<Need> {
    let none = Documents::default();
    let any = Renderer::new(&none, NodeSettings::of(&none), &Version::new(1, 34, 0), HostFacts::default(), disk);
    any.needs(component, &PodView::new(component, pod))
}

fn reloads(view: &PodView, flag: &str) -> bool {
    let automatic = view.flag("encryption-provider-config-automatic-reload").and_then(boolean) == Some(true);
    RELOADED.contains(&flag) || (flag == ENCRYPTION_FLAG && automatic)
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
    paths::join(places::COPIES, path)
}

/// The last good content of the file at `path`, if kubewright has seen any.
pub fn last_good(disk: &dyn Files, path: &str) -> Option<Content> {
    disk.content(&copy_path(path)).ok().flatten()
}
