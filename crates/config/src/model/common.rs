//! The parts that several documents share.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::unset;

/// A token or key, which debug output leaves out.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// The secret itself.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether it is not set.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// A command-line flag, named without its dashes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Arg {
    pub name: String,
    pub value: String,
}

impl Arg {
    /// The flag `--name=value`.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into() }
    }

    /// The value of the last flag called `name`.
    pub fn last_value<'a>(args: &'a [Arg], name: &str) -> Option<&'a str> {
        args.iter().rev().find(|arg| arg.name == name).map(|arg| arg.value.as_str())
    }
}

/// An environment variable of a control-plane container.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvVar {
    pub name: String,
    #[serde(skip_serializing_if = "unset")]
    pub value: String,
    #[serde(skip_serializing_if = "unset")]
    pub value_from: Option<serde_json::Value>,
}

/// Where one node's API server is reached.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiEndpoint {
    /// Empty until it is taken from the node's default route.
    #[serde(skip_serializing_if = "unset")]
    pub advertise_address: String,
    #[serde(skip_serializing_if = "unset")]
    pub bind_port: i32,
}

/// The API server's port unless another is set.
pub const DEFAULT_API_PORT: u16 = 6443;

impl Default for ApiEndpoint {
    fn default() -> Self {
        Self { advertise_address: String::new(), bind_port: DEFAULT_API_PORT.into() }
    }
}

/// How a node registers with the cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeRegistration {
    /// Empty until it is taken from the host name.
    #[serde(skip_serializing_if = "unset")]
    pub name: String,
    /// Empty until it is detected.
    #[serde(skip_serializing_if = "unset")]
    pub cri_socket: String,
    /// `None` gives a control plane its usual taint; an empty list gives none.
    pub taints: Option<Vec<Taint>>,
    #[serde(skip_serializing_if = "unset")]
    pub kubelet_extra_args: Vec<Arg>,
    #[serde(skip_serializing_if = "unset")]
    pub ignore_preflight_errors: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub image_pull_policy: String,
    /// Stock kubeadm pulls one image at a time unless this is false.
    #[serde(skip_serializing_if = "unset")]
    pub image_pull_serial: Option<bool>,
}

impl Default for NodeRegistration {
    fn default() -> Self {
        Self {
            name: String::new(),
            cri_socket: String::new(),
            taints: None,
            kubelet_extra_args: Vec::new(),
            ignore_preflight_errors: Vec::new(),
            image_pull_policy: "IfNotPresent".to_owned(),
            image_pull_serial: None,
        }
    }
}

/// A taint of a Node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Taint {
    pub key: String,
    #[serde(skip_serializing_if = "unset")]
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "unset")]
    pub time_added: Option<String>,
}

/// The key of a control plane's label and of its taint.
pub const CONTROL_PLANE_ROLE: &str = "node-role.kubernetes.io/control-plane";

impl Taint {
    /// The taint that keeps workloads off a control plane.
    pub fn control_plane() -> Self {
        Self { key: CONTROL_PLANE_ROLE.to_owned(), effect: "NoSchedule".to_owned(), ..Self::default() }
    }
}

/// Where a node's patch files are.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Patches {
    #[serde(skip_serializing_if = "unset")]
    pub directory: String,
}

/// A CRI socket as a URL. kubeadm still accepts a bare path.
pub fn normalize_socket(socket: &str) -> String {
    if socket.is_empty() || socket.contains("://") { socket.to_owned() } else { format!("unix://{socket}") }
}
