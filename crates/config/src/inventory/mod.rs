//! The Inventory: the one document of a config file that is kubewright's own. It names a cluster's hosts, and the
//! files that they get.

mod form;
#[cfg(test)]
mod tests;
mod timers;
mod validate;

use std::collections::BTreeMap;
use std::fmt;

use kubewright_finding::Finding;
use kubewright_yaml::{Document, Node};
use serde::{Deserialize, Serialize};

pub use timers::{BackupSchedule, Renewal};
pub use validate::{Found, against_documents, missing_sources};

use crate::model::unset;
use crate::{ApiVersion, Arg, Doc, Taint, duplicate_keys, rule};

pub const API_VERSION: &str = "kubewright.dev/v1alpha1";
pub const KIND: &str = "Inventory";
const GROUP: &str = "kubewright.dev";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inventory {
    #[serde(skip_serializing_if = "unset")]
    pub ssh: Ssh,
    pub hosts: Vec<Host>,
    #[serde(skip_serializing_if = "unset")]
    pub files: Vec<File>,
    /// A folder. Like every source, it is relative to the config file.
    #[serde(skip_serializing_if = "unset")]
    pub patches: String,
    /// Files, or folders of them.
    #[serde(skip_serializing_if = "unset")]
    pub manifests: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub kubelet: KubeletSource,
    #[serde(skip_serializing_if = "unset")]
    pub backup: Option<BackupSchedule>,
    #[serde(skip_serializing_if = "unset")]
    pub certificates: Option<Renewal>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Host {
    /// That of its Node.
    pub name: String,
    /// An IP address, a DNS name or an alias of the user's ssh config.
    pub address: String,
    pub role: Role,
    #[serde(skip_serializing_if = "unset")]
    pub ssh: Ssh,
    #[serde(skip_serializing_if = "unset")]
    pub labels: BTreeMap<String, String>,
    /// As in kubeadm, a list takes the place of a control plane's usual taint.
    #[serde(skip_serializing_if = "unset")]
    pub taints: Option<Vec<Taint>>,
    #[serde(skip_serializing_if = "unset")]
    pub kubelet_extra_args: Vec<Arg>,
    /// Holds its kubelet back at this version.
    #[serde(skip_serializing_if = "unset")]
    pub kubelet_version: String,
    /// A folder whose files it gets beside the shared patches, or in the place of their namesakes.
    #[serde(skip_serializing_if = "unset")]
    pub patches: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    ControlPlane,
    #[default]
    Worker,
}

/// What is not set is left to the user's ssh config.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ssh {
    /// Where to connect, if that is not the host's address.
    #[serde(skip_serializing_if = "unset")]
    pub host: String,
    #[serde(skip_serializing_if = "unset")]
    pub user: String,
    #[serde(skip_serializing_if = "unset")]
    pub port: Option<u16>,
    #[serde(skip_serializing_if = "unset")]
    pub proxy_jump: String,
    #[serde(skip_serializing_if = "unset")]
    pub identity_file: String,
    #[serde(skip_serializing_if = "unset")]
    pub config_file: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct File {
    pub source: String,
    pub path: String,
    /// With neither this nor `hosts`, every host gets it.
    #[serde(skip_serializing_if = "unset")]
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "unset")]
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub mode: Option<u32>,
}

/// Where kubelets come from. By default, from each host's package manager.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeletSource {
    /// A folder that holds `VERSION/ARCH/kubelet`.
    #[serde(skip_serializing_if = "unset")]
    pub binaries: String,
    /// A mirror of the Kubernetes project's package repository. `{minor}` stands for a release such as `v1.34`.
    #[serde(skip_serializing_if = "unset")]
    pub repository: String,
    /// A file with the key that signs it.
    #[serde(skip_serializing_if = "unset")]
    pub repository_key: String,
}

impl Ssh {
    /// These settings, and those of `shared` where they say nothing.
    #[must_use]
    pub fn over(&self, shared: &Self) -> Self {
        let either = |own: &String, other: &String| if own.is_empty() { other } else { own }.clone();
        Self {
            host: self.host.clone(),
            user: either(&self.user, &shared.user),
            port: self.port.or(shared.port),
            proxy_jump: either(&self.proxy_jump, &shared.proxy_jump),
            identity_file: either(&self.identity_file, &shared.identity_file),
            config_file: either(&self.config_file, &shared.config_file),
        }
    }
}

impl Host {
    pub fn is_control_plane(&self) -> bool {
        self.role == Role::ControlPlane
    }
}

impl File {
    pub fn is_for(&self, host: &Host) -> bool {
        self.role.is_none_or(|role| role == host.role) && (self.hosts.is_empty() || self.hosts.contains(&host.name))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::ControlPlane { "control plane" } else { "worker" })
    }
}

/// Whether a document is meant as an Inventory. One with a slip in its header must not pass for another program's.
pub fn is_inventory(root: &Node) -> bool {
    let text = |key| root.get(key).and_then(Node::as_str).unwrap_or_default();
    let group = text("apiVersion").split('/').next().unwrap_or_default();
    let is_near = group.is_empty() || group.starts_with("kubewright") || group.starts_with("kubeadm");
    group == GROUP || is_near && text("kind").eq_ignore_ascii_case(KIND)
}

/// Reads the Inventory among a file's documents, if there is one and it has the right form. With `templated`, a
/// placeholder stands for an unknown value.
pub fn read(documents: &[Document], templated: bool, findings: &mut Vec<Finding>) -> Option<Doc<Inventory>> {
    let mut all = documents.iter().filter(|document| is_inventory(&document.root));
    let (document, before) = (all.next()?, findings.len());
    let place = |root: &Node| root.closest("kind").0.span.clone();
    findings.extend(all.map(|second| {
        Finding::error(rule::DUPLICATE_DOCUMENT, place(&second.root), "the file holds a second Inventory")
            .help("merge the two, or give each cluster its own file")
            .related(place(&document.root), "the first one")
    }));
    findings.extend(duplicate_keys(document));
    let json = form::read(&document.root, templated, findings);
    let mut value = Inventory::deserialize(json).ok().filter(|_| findings.len() == before)?;
    // As kubeadm does with a node's name.
    let names = value.hosts.iter_mut().map(|host| &mut host.name);
    names.chain(value.files.iter_mut().flat_map(|file| &mut file.hosts)).for_each(|name| name.make_ascii_lowercase());
    let doc = Doc { value, api: ApiVersion::V1Beta4, written: document.root.clone(), templated };
    findings.extend(validate::validate(&doc));
    Some(doc)
}
