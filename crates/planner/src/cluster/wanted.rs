//! A config file with an Inventory, and all that it names.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use kubewright_catalog::{Catalog, Minor, Version};
use kubewright_config::inventory::{Host, Inventory};
use kubewright_config::net::parse_ip;
use kubewright_config::{Doc, Documents, InitConfiguration};
use kubewright_finding::Source;
use kubewright_model::Result;
use kubewright_model::files::Content;
use kubewright_model::phase::Selection;
use serde_json::{Value, json};

use super::{KubeletOrder, KubeletSupplier};
use crate::desired::Terms;
use crate::host::{HostSpec, SentFile};
use crate::procedure::Task;
use crate::upgrade::Options;

/// The names of one processor: as `uname -m` gives it, and as Kubernetes does.
const ARCHITECTURES: [[&str; 2]; 2] = [["x86_64", "amd64"], ["aarch64", "arm64"]];

#[derive(Clone)]
pub struct Wanted {
    pub inventory: Inventory,
    pub documents: Documents,
    pub contents: Contents,
    /// What the command's flags add.
    pub terms: Terms,
    shared: Task,
}

/// What the Inventory's sources hold.
#[derive(Clone, Default)]
pub struct Contents {
    /// By source.
    pub files: BTreeMap<String, Content>,
    /// By folder.
    pub patches: BTreeMap<String, Vec<SentFile>>,
    pub manifests: Vec<Value>,
    pub supplies: Vec<Supply>,
}

/// A file of `kubelet.binaries`. It is too large to be read before it is needed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Supply {
    pub version: Version,
    pub architecture: String,
    /// Its path below those two folders, such as `kubelet` or `cni/bridge`.
    pub name: String,
    pub path: PathBuf,
}

impl Wanted {
    pub fn new(
        source: &Arc<Source>,
        inventory: Inventory,
        documents: Documents,
        contents: Contents,
        terms: &Terms,
    ) -> Self {
        let mut terms = Terms { by_inventory: true, moves_endpoint: true, ..terms.clone() };
        terms
            .ignored
            .extend(documents.init.iter().flat_map(|init| init.node_registration.ignore_preflight_errors.clone()));
        let sent = json!([source.text(), contents.files, contents.patches]);
        let shared = Task::new(Some(source), &terms).named_after(&sent.to_string());
        Self { inventory, documents, contents, terms, shared }
    }

    /// The file's `kubernetesVersion`.
    pub fn version(&self) -> Option<Version> {
        let cluster = self.documents.cluster.as_ref().filter(|cluster| cluster.is_written("kubernetesVersion"))?;
        cluster.kubernetes_version.parse().ok()
    }

    /// The one host that the InitConfiguration is about, if it has a name or an address.
    pub fn named_host(&self) -> Option<&Host> {
        let init = self.documents.init.as_ref()?;
        let address = parse_ip(&init.local_api_endpoint.advertise_address).filter(|it| !it.is_unspecified());
        let mut control_planes = self.inventory.hosts.iter().filter(|host| host.is_control_plane());
        let first = control_planes.clone().next().filter(|_| address.is_some());
        let is_named = |host: &&Host| match init.node_registration.name.as_str() {
            "" => address.is_some() && parse_ip(&host.address) == address,
            name => host.name == name,
        };
        control_planes.find(is_named).or(first)
    }

    pub fn spec(&self, host: &Host) -> HostSpec {
        let Inventory { files, patches, .. } = &self.inventory;
        let sent = files.iter().filter(|file| file.is_for(host)).filter_map(|file| {
            Some(SentFile {
                path: file.path.clone(),
                content: self.contents.files.get(&file.source)?.clone(),
                mode: file.mode,
            })
        });
        let folders = [patches, &host.patches].into_iter().filter_map(|folder| self.contents.patches.get(folder));
        let patches: BTreeMap<_, _> = folders.flatten().map(|patch| (&patch.path, patch)).collect();
        // One for a control plane's Pod may hold a secret.
        let is_needed = |patch: &&SentFile| host.is_control_plane() || patch.is_kubelet_patch();
        let patches = patches.into_values().filter(is_needed).cloned().collect();
        HostSpec { host: host.clone(), settings: self.settings(host), files: sent.collect(), patches }
    }

    /// What concerns one machine goes only to the host that the document names or, with none, to every control plane.
    fn settings(&self, host: &Host) -> InitConfiguration {
        let written = self.documents.init.as_ref();
        let mut settings = written.map(|init| init.value.clone()).unwrap_or_default();
        let node = &mut settings.node_registration;
        if !host.is_control_plane() || self.named_host().is_some_and(|named| named.name != host.name) {
            (node.taints, node.kubelet_extra_args) = (None, Vec::new());
            settings.local_api_endpoint.advertise_address.clear();
        }
        node.taints = host.taints.clone().or(node.taints.take());
        node.kubelet_extra_args.retain(|flag| host.kubelet_extra_args.iter().all(|own| own.name != flag.name));
        node.kubelet_extra_args.extend(host.kubelet_extra_args.iter().cloned());
        node.ignore_preflight_errors.clear();
        (settings.dry_run, settings.certificate_key) = (false, Default::default());
        if !host.is_control_plane() || written.is_none_or(|init| !init.is_written("bootstrapTokens")) {
            settings.bootstrap_tokens.clear();
        }
        settings
    }

    /// The file's shared documents, and the command's terms.
    pub fn shared(&self) -> Task {
        self.shared.clone()
    }

    /// The change of settings, for a host of a cluster that is to reach `version` afterwards.
    pub fn settings_task(&self, host: &Host, is_first: bool, version: &Version) -> Task {
        let task = Task { host: Some(self.spec(host)), upgrades_to: Some(version.clone()), ..self.shared() };
        if is_first { task.for_first_node(&self.terms) } else { task }
    }

    /// An upgrade, as `upgrade apply` would make it with the file's UpgradeConfiguration.
    pub fn upgrade_terms(&self, version: &Version) -> Result<Terms> {
        let mut config: Doc<_> = self.documents.upgrade.clone().unwrap_or_default();
        config.value.apply.kubernetes_version = version.to_string();
        let mut terms = Options::of_apply(&config, &Selection::default(), &|_| Ok(version.clone()))?.terms;
        terms.ignored.extend(self.terms.ignored.iter().cloned());
        Ok(Terms { drop_hand_edits: self.terms.drop_hand_edits, rehearsal: self.terms.rehearsal, ..terms })
    }

    /// The kubelet that a host is to have in a cluster at `version`.
    pub fn kubelet_order(&self, host: &Host, version: &Version) -> KubeletOrder {
        let source = &self.inventory.kubelet;
        let supplier = if source.binaries.is_empty() {
            let key = self.contents.files.get(&source.repository_key).cloned();
            KubeletSupplier::Packages { repository: source.repository.clone(), key }
        } else {
            KubeletSupplier::Operator
        };
        let held = host.kubelet_version.parse().ok().filter(|held| held < version);
        KubeletOrder { version: held.unwrap_or_else(|| version.clone()), supplier }
    }

    /// The files of `kubelet.binaries` for one version and processor.
    pub fn supplies(&self, version: &Version, architecture: &str) -> Vec<&Supply> {
        let names = ARCHITECTURES.iter().find(|names| names.contains(&architecture));
        let fits = |own: &str| own == architecture || names.is_some_and(|names| names.contains(&own));
        self.contents.supplies.iter().filter(|it| it.version == *version && fits(&it.architecture)).collect()
    }

    /// The patch release through which a cluster passes on its way to a later minor one.
    pub fn stop_at(&self, minor: Minor) -> Version {
        let supplied = self.contents.supplies.iter().map(|supply| supply.version.clone());
        let newest = |all: &mut dyn Iterator<Item = Version>| all.filter(|it| it.minor() == minor).max();
        newest(&mut { supplied })
            .or_else(|| newest(&mut Catalog::current().measured_versions()))
            .unwrap_or_else(|| Version::new(1, minor.0, 0))
    }
}
