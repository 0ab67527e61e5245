//! One node's record: how it differs from the cluster's config, and what its referenced files held.

use std::collections::BTreeMap;

use kubewright_config::{Arg, ClusterConfiguration};
use kubewright_pki::digest;
use kubewright_render::{Patches, Renderer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::inputs::{self, Input};
use crate::encryption::Keys;
use crate::settings::{self, Setting};
use crate::{Context, Error, Result};

/// The settings in which a node departs from a shared document. Null stands for one that it leaves out.
pub type OwnSettings = Vec<(Setting, Value)>;

/// With the stored config, it is all that is needed to render the node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeRecord {
    /// Where the patches were read.
    pub patches_folder: String,
    /// In the order in which they apply.
    pub patches: Vec<PatchText>,
    pub cluster: OwnSettings,
    pub kubelet: OwnSettings,
    /// As [`NodeRecord::publishable`] gives them.
    pub kubelet_extra_args: Vec<Arg>,
    /// The digest of each referenced file, by its path on the node.
    pub files: BTreeMap<String, String>,
    /// What the node's API server encrypts with.
    pub keys: Keys,
}

/// A patch file. Its text is kept, so that it outlives its folder and other nodes can render this one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PatchText {
    pub path: String,
    pub text: String,
}

impl NodeRecord {
    /// The record of `node`, in a cluster whose config is that of `shared`.
    pub fn new(node: &Renderer<'_>, shared: &Renderer<'_>, inputs: &[Input]) -> Self {
        let patches = node.patches.files.iter().map(|file| &file.source);
        let digests = inputs.iter().filter_map(|input| Some((input.path.clone(), digest(&input.content.as_ref()?.0))));
        Self {
            patches_folder: node.patches.folder.clone(),
            patches: patches
                .map(|source| PatchText { path: source.name().into(), text: source.text().into() })
                .collect(),
            cluster: own_settings(&json!(shared.cluster.value), &json!(node.cluster.value)),
            kubelet: own_settings(&shared.kubelet_config(), &node.kubelet_config()),
            kubelet_extra_args: node.node.registration.kubelet_extra_args.iter().map(Self::publishable).collect(),
            files: digests.collect(),
            keys: inputs::keys(inputs),
        }
    }

    /// A kubelet flag as a record holds it: a value that output would mask gives way to its digest.
    pub fn publishable(flag: &Arg) -> Arg {
        let is_plain = flag.value.is_empty() || Setting::named(&flag.name).show(&json!(flag.value)) == flag.value;
        if is_plain { flag.clone() } else { Arg::new(&flag.name, digest(flag.value.as_bytes())) }
    }

    /// Turns a renderer of the cluster's config into one of this node, with its own settings and patches.
    pub fn overlay<'a>(&self, shared: &Renderer<'a>) -> Result<Renderer<'a>> {
        let mut node = with_own_settings(shared, &self.cluster, &self.kubelet)?;
        node.patches = Patches { folder: self.patches_folder.clone(), ..Patches::default() };
        for patch in &self.patches {
            node.patches.add(&patch.path, &patch.text, node.release).map_err(|fault| Error::refused(vec![*fault]))?;
        }
        Ok(node)
    }
}

fn own_settings(shared: &Value, own: &Value) -> OwnSettings {
    let differences = settings::compare(shared, own).into_iter();
    // A node never has a version of its own: it only lags during an upgrade.
    let differences = differences.filter(|difference| !difference.setting.is_under("kubernetesVersion"));
    differences.map(|difference| (difference.setting, difference.to.unwrap_or_default())).collect()
}

fn with_own_settings<'a>(shared: &Renderer<'a>, cluster: &OwnSettings, kubelet: &OwnSettings) -> Result<Renderer<'a>> {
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
