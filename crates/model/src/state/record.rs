//! One node's record: how it differs from the cluster's config, and what its referenced files held.

use std::collections::BTreeMap;

use kubewright_catalog::{Component, Version};
use kubewright_config::{Arg, ClusterConfiguration};
use kubewright_pki::digest;
use kubewright_render::{PatchFile, Patches, Renderer, Tokens};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Texts;
use super::inputs::{self, Input};
use crate::encryption::Keys;
use crate::settings::{self, OwnSettings, Setting, manifest_settings};
use crate::{Context, Error, Result};

/// With the stored config, it is all that is needed to render the node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeRecord {
    /// Where the patches were read.
    pub patches_folder: String,
    /// In the order in which they apply.
    pub patches: Vec<PatchText>,
    /// No document named the folder, so none takes the patches away by leaving it out.
    pub patches_unnamed: bool,
    /// What the patches set in each static Pod, as digests, for other nodes to compare its mirror with.
    pub patched: BTreeMap<String, OwnSettings>,
    /// That of a control plane which joined at another version than the cluster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    pub cluster: OwnSettings,
    pub kubelet: OwnSettings,
    pub kubelet_extra_args: Vec<Arg>,
    /// The digest of each referenced file, by its path on the node.
    pub files: BTreeMap<String, String>,
    /// What the node's API server encrypts with.
    pub keys: Keys,
    pub tokens: Tokens,
}

/// A patch file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PatchText {
    pub path: String,
    #[serde(default)]
    pub digest: String,
    /// Never published, and so `None` on a node that has no such patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl NodeRecord {
    /// The record of `node`, in a cluster whose config is that of `shared`.
    pub fn new(node: &Renderer<'_>, shared: &Renderer<'_>, inputs: &[Input]) -> Self {
        let digests = inputs.iter().filter_map(|input| Some((input.path.clone(), digest(&input.content.as_ref()?.0))));
        let pods = node.pod_components().into_iter().filter(|_| node.node.is_control_plane);
        let record = Self {
            patched: pods.filter_map(|component| Some((component.to_string(), effects(node, component)?))).collect(),
            version: (node.node.is_control_plane && node.version != shared.version).then(|| node.version.clone()),
            cluster: own_settings(&json!(shared.cluster.value), &json!(node.cluster.value)),
            kubelet: own_settings(&shared.kubelet_config(), &node.kubelet_config()),
            kubelet_extra_args: node.node.registration.kubelet_extra_args.clone(),
            files: digests.collect(),
            keys: inputs::keys(inputs),
            tokens: node.tokens.clone(),
            ..Self::default()
        };
        record.with_patches(&node.patches)
    }

    /// The same record, with other patches.
    pub fn with_patches(self, patches: &Patches) -> Self {
        let patch = |PatchFile { source, .. }: &PatchFile| PatchText {
            path: source.name().to_owned(),
            digest: digest(source.text().as_bytes()),
            text: Some(source.text().to_owned()),
        };
        Self { patches_folder: patches.folder.clone(), patches: patches.files.iter().map(patch).collect(), ..self }
    }

    /// The record as others may read it. What they may not goes into `texts`.
    pub fn sealed(mut self, texts: &mut Texts) -> Self {
        for patch in &mut self.patches {
            if let Some(text) = patch.text.take() {
                patch.digest = texts.add(&text);
            }
        }
        texts.seal_secrets(&mut self.cluster);
        texts.seal_secrets(&mut self.kubelet);
        for flag in &mut self.kubelet_extra_args {
            let value = json!(flag.value);
            if Setting::named(&flag.name).hides(&value) {
                flag.value = texts.seal(&value).as_str().unwrap_or_default().to_owned();
            }
        }
        self
    }

    /// Undoes [`NodeRecord::sealed`], as far as `texts` allow.
    pub fn open(&mut self, texts: &Texts) {
        self.patches.iter_mut().for_each(|patch| patch.text = texts.get(&patch.digest).cloned());
        texts.open_settings(&mut self.cluster);
        texts.open_settings(&mut self.kubelet);
        for flag in &mut self.kubelet_extra_args {
            flag.value = texts.get(&flag.value).unwrap_or(&flag.value).clone();
        }
    }

    /// Turns a renderer of the cluster's config into one of this node, with its own settings and known patches.
    pub fn overlay<'a>(&self, shared: &Renderer<'a>) -> Result<Renderer<'a>> {
        let mut node = with_settings(shared, &self.cluster, &self.kubelet)?;
        if let Some(version) = &self.version {
            node = node.at_version(version);
        }
        node.tokens = self.tokens.clone();
        node.patches = Patches { folder: self.patches_folder.clone(), ..Patches::default() };
        for (path, text) in self.patches.iter().filter_map(|patch| Some((&patch.path, patch.text.as_ref()?))) {
            node.patches.add(path, text, node.release).map_err(|fault| Error::refused(vec![*fault]))?;
        }
        Ok(node)
    }

    /// Forgets the node's own version once the cluster has reached it, or the node has left it.
    /// Stock kubeadm does both without a word to the record.
    pub fn settled(mut self, stored: &Version, running: Option<&Version>) -> Self {
        let holds = |own: &Version| own != stored && own.minor >= stored.minor && running.is_none_or(|it| it == own);
        self.version = self.version.filter(holds);
        self
    }
}

/// `None` if no patch is aimed at the component.
fn effects(node: &Renderer<'_>, component: Component) -> Option<OwnSettings> {
    node.patches.of(component.name()).next()?;
    let plain = Renderer { patches: Patches::default(), ..node.clone() }.pod(component).ok()?;
    let changes = settings::differences(&manifest_settings(&plain), &manifest_settings(&node.pod(component).ok()?));
    Some(changes.into_iter().map(|it| (it.setting, Texts::default().seal(&it.to.unwrap_or_default()))).collect())
}

fn own_settings(shared: &Value, own: &Value) -> OwnSettings {
    let differences = settings::compare(shared, own).into_iter();
    // The version has a field of its own, since it also chooses the release that is rendered.
    let differences = differences.filter(|difference| !difference.setting.is_under("kubernetesVersion"));
    differences.map(|difference| (difference.setting, difference.to.unwrap_or_default())).collect()
}

/// `shared`, with these settings laid over its two documents.
pub(super) fn with_settings<'a>(
    shared: &Renderer<'a>,
    cluster: &OwnSettings,
    kubelet: &OwnSettings,
) -> Result<Renderer<'a>> {
    let lay_over = |mut document: Value, own: &OwnSettings| {
        own.iter().for_each(|(setting, value)| settings::set(&mut document, setting, value));
        document
    };
    let mut node = shared.clone();
    if !cluster.is_empty() {
        let own = serde_json::from_value::<ClusterConfiguration>(lay_over(json!(shared.cluster.value), cluster));
        node.cluster.value = own.ok().context("the node's recorded settings do not fit a ClusterConfiguration")?;
    }
    node.kubelet = Some(lay_over(shared.kubelet_config(), kubelet));
    Ok(node)
}

#[cfg(test)]
mod tests {
    use kubewright_config::Documents;
    use kubewright_render::{HostFacts, NodeSettings, UnknownDisk};

    use super::*;

    #[test]
    fn a_version_is_the_nodes_own_until_the_cluster_agrees_or_the_node_moves() {
        let [old, own, later] = [(33, 4), (34, 3), (35, 0)].map(|(minor, patch)| Version::new(1, minor, patch));
        let documents = Documents::default();
        let shared = Renderer::new(&documents, NodeSettings::of(&documents), &old, HostFacts::default(), &UnknownDisk);
        let record = NodeRecord::new(&shared.at_version(&own), &shared, &[]);
        assert_eq!((record.overlay(&shared).unwrap().version, record.cluster.len()), (own.clone(), 0));

        let settled = |stored, running| record.clone().settled(stored, running).version;
        assert_eq!([settled(&old, Some(&own)), settled(&old, None)], [Some(own.clone()), Some(own.clone())]);
        assert_eq!(
            [settled(&own, Some(&own)), settled(&later, Some(&own)), settled(&old, Some(&old))],
            [None, None, None]
        );
    }
}
