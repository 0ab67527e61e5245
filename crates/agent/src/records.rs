//! Writes what kubewright remembers of a node. A record leaves its texts on the node on its way to the cluster.

use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_model::component::{components, path_of, render, settings_of};
use kubewright_model::files::Files;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::observed::Observed;
use kubewright_model::state::inputs::{self, Input, copy_path};
use kubewright_model::state::{
    ANNOTATION, CONFIG_MAP, NodeRecord, Rendered, Texts, node_key, records_with_texts, with_sealed_records,
};
use kubewright_model::stored::Stored;
use kubewright_model::{Context, Result, places};
use kubewright_render::{Renderer, paths};
use serde_json::{Value, json};

use crate::disk::ThisDisk;
use crate::local;
use crate::upload::merge_into;

/// `object`, with each record in it as others may read it. The undo of an old change brings old records back.
pub fn sealed(object: &Value) -> Result<Value> {
    let mut texts = Texts::default();
    let object = with_sealed_records(object, &mut texts);
    // No text is ever removed, since an undo may publish an earlier record again.
    for (path, text) in texts.files() {
        if disk::mode(&path)?.is_none() {
            disk::create_folder(places::TEXTS, 0o700)?;
            disk::write(path, text, 0o600)?;
        }
    }
    Ok(object)
}

/// Takes the texts out of every record that still publishes some, keeps them on this node, and gives their nodes.
/// The node of such a record finds them again in its patches folder and its files.
pub fn scrub(api: &Api, seen: &Observed) -> Result<Vec<String>> {
    let mut scrubbed = Vec::new();
    for (node, object) in records_with_texts(api, &seen.node, &seen.nodes)? {
        let (kind, namespace, name) = Kind::locate(&object).context("cannot scrub a record")?;
        // The record may have changed since it was listed, so what is sealed is what is there now.
        sealed(&object)?;
        let seal = |live: &mut Value| *live = sealed(live).unwrap_or_else(|_| live.clone());
        api.update(kind, namespace, name, seal).context(format!("cannot take the patches' text out of {name}"))?;
        scrubbed.push(node);
    }
    Ok(scrubbed)
}

/// Records the node that `renderer` has just set up, and keeps a copy of each file that its flags name.
/// Where the renderer's config differs from the stored one, that becomes the node's own settings.
///
/// `api` is the administrator's on a control plane and the kubelet's on a worker.
pub fn record_node(api: &Api, renderer: &Renderer<'_>) -> Result<()> {
    let stored = Stored::read_optional(api)?;
    let shared = stored.map(|Stored { cluster, kubelet, version, .. }| Renderer {
        cluster,
        kubelet,
        version,
        ..renderer.clone()
    });
    let inputs = inputs::of_node(&ThisDisk, renderer, |component| renderer.pod(component).unwrap_or_default());
    let record = NodeRecord::new(renderer, shared.as_ref().unwrap_or(renderer), &inputs);
    keep_copies(&inputs)?;
    keep_rendering(renderer)?;
    let name = &renderer.node.registration.name;
    let object = sealed(&record.as_object(name, renderer.node.is_control_plane))?;
    let outcome = if renderer.node.is_control_plane {
        merge_into(api, &object)
    } else {
        api.merge_patch(Kind::NODE, "", name, &object).map(drop)
    };
    outcome.context(format!("cannot record the settings of {name} in the cluster"))
}

/// Removes a node's record from the cluster, so that a later node of its name does not inherit it.
pub fn forget_node(api: &Api, name: &str) -> Result<()> {
    let outcome = if local::is_control_plane() {
        api.merge_patch(Kind::CONFIG_MAP, NAMESPACE, CONFIG_MAP, &json!({"data": {node_key(name): null}}))
    } else {
        api.merge_patch(Kind::NODE, "", name, &json!({"metadata": {"annotations": {ANNOTATION: null}}}))
    };
    match outcome {
        Err(error) if error.is_not_found() => Ok(()),
        outcome => outcome.map(drop).context(format!("cannot remove the record of {name}")),
    }
}

/// Removes this node's journal and its copies of referenced files, which can hold keys. Backups of etcd stay.
pub fn forget_files() -> Result<()> {
    let remove = |folder| disk::remove_tree(folder).map(drop).context("cannot remove kubewright's state");
    let of_changes =
        [places::JOURNAL, places::COPIES, places::TEXTS, places::RENDERED, places::KNOWN_NODES, places::SUPPLIES];
    let of_procedures = [
        places::TRANSIT,
        places::RESTORE,
        places::RESTORING,
        places::HELD,
        places::ROTATION,
        places::ROTATED,
        places::RETIRED,
    ];
    of_changes.into_iter().chain(of_procedures).try_for_each(remove)
}

fn keep_copies(inputs: &[Input]) -> Result<()> {
    let mut readable = inputs.iter().filter_map(|input| Some((&input.path, input.content.as_ref()?)));
    Ok(readable.try_for_each(|(path, content)| disk::write(copy_path(path), &content.0, 0o600))?)
}

/// Keeps the rendering of each file that `init` or `join` has written. A phase that is run alone writes few.
fn keep_rendering(node: &Renderer<'_>) -> Result<()> {
    let mut kept = Rendered::read(&ThisDisk, None).unwrap_or_default();
    for component in components(node) {
        let (rendering, path) = (render(node, component)?, path_of(component));
        let found = ThisDisk.yaml_or_null(&path)?;
        if settings_of(component, &found) == settings_of(component, &rendering) {
            kept.files.insert(component.to_string(), rendering);
        }
    }
    let flags = node.kubelet_files()?.into_iter().find(|file| file.path == paths::KUBELET_FLAGS);
    if flags.map(|file| file.text.into_bytes()) == disk::read_optional(paths::KUBELET_FLAGS)? {
        (kept.knows_kubelet_flags, kept.taints) = (true, node.node.registration.taints.clone().unwrap_or_default());
    }
    Ok(disk::write(places::RENDERED, kept.text(), 0o600)?)
}
