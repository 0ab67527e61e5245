//! Whether files and stored configs are still as a change takes them to be.

use std::collections::BTreeMap;
use std::time::Duration;

use kubewright_executor::Machine;
use kubewright_host::kube::{Api, Kind};
use kubewright_model::files::Content;
use kubewright_model::journal::Change;
use kubewright_model::observed::minor_step;
use kubewright_model::{Context, Error, Result};

use super::machine::ThisNode;
use crate::access::reachable_api;
use crate::local;

/// What no longer holds what the plan saw.
pub(super) fn since_planned(change: &Change, node: &ThisNode<'_>) -> Result<Vec<String>> {
    // Of two steps on one file, the first saw the disk. The user has written their own files already.
    let files =
        change.files().rev().map(|file| (file.path.as_str(), if file.users { &file.after } else { &file.before }));
    Ok([changed_files(node, files.collect())?, changed_objects(change)?].concat())
}

/// Manifests of two releases ago must not come back because another tool has upgraded the node since.
pub(super) fn refuse_another_release(change: &Change) -> Result<()> {
    for pod in change.pods() {
        let (live, left) = (local::read_repairable(&pod.manifest.path)?, pod.wanted());
        if minor_step(&left, &live) > 0 {
            return Err(Error::with_help(
                format!("{} has been upgraded since the last `{}`, so nothing was rolled back", pod.name, change.title),
                "apply the config that you want instead",
            ));
        }
    }
    Ok(())
}

fn changed_files(node: &ThisNode<'_>, files: BTreeMap<&str, &Option<Content>>) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for (path, content) in files {
        if node.read(path)? != *content {
            found.push(path.to_owned());
        }
    }
    Ok(found)
}

fn changed_objects(change: &Change) -> Result<Vec<String>> {
    let mut found = Vec::new();
    let Ok(api) = reachable_api(Duration::ZERO) else { return Ok(found) };
    for object in change.objects().filter_map(|object| object.before.as_ref()) {
        found.extend(changed_config_map(&api, object)?);
    }
    Ok(found)
}

fn changed_config_map(api: &Api, object: &serde_json::Value) -> Result<Option<String>> {
    let place = Kind::locate(object).ok().filter(|(kind, ..)| kind.name == Kind::CONFIG_MAP.name);
    let Some(((kind, namespace, name), data)) = place.zip(object["data"].as_object()) else { return Ok(None) };
    let live = api.get(kind, namespace, name).context(format!("cannot read the ConfigMap {name}"))?.unwrap_or_default();
    Ok(data.iter().any(|(key, text)| live["data"][key] != *text).then(|| format!("the ConfigMap {name}")))
}
