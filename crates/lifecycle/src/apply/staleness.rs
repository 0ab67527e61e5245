//! Whether files and stored configs are still as a change takes them to be.

use std::collections::BTreeMap;
use std::time::Duration;

use kubewright_host::kube::{Api, Kind};

use super::machine::ThisNode;
use crate::journal::{Change, Content, Machine, ObjectChange, Step};
use crate::observed::minor_step;
use crate::stored::{self, reachable_api};
use crate::{Error, Result};

/// What no longer holds what the plan saw.
pub(super) fn since_planned(change: &Change, node: &ThisNode<'_>) -> Result<Vec<String>> {
    // Of two steps on one file, the first saw the disk. The user has written their own files already.
    let files =
        change.files().rev().map(|file| (file.path.as_str(), if file.users { &file.after } else { &file.before }));
    departures(change, node, files.collect(), |object| &object.before)
}

/// What no longer holds what the change left.
pub(super) fn since_made(change: &Change, node: &ThisNode<'_>) -> Result<Vec<String>> {
    departures(change, node, change.files().map(|file| (file.path.as_str(), &file.after)).collect(), |object| {
        &object.after
    })
}

/// Manifests of two releases ago must not come back because another tool has upgraded the node since.
pub(super) fn refuse_another_release(change: &Change) -> Result<()> {
    for pod in change.pods() {
        let (live, left) = (stored::read_yaml(&pod.manifest.path), pod.wanted());
        if minor_step(&left, &live) > 0 {
            return Err(Error::with_help(
                format!("{} has been upgraded since the last `{}`, so nothing was rolled back", pod.name, change.title),
                "apply the config that you want instead",
            ));
        }
    }
    Ok(())
}

fn departures(
    change: &Change,
    node: &ThisNode<'_>,
    files: BTreeMap<&str, &Option<Content>>,
    side: fn(&ObjectChange) -> &Option<serde_json::Value>,
) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for (path, content) in files {
        if node.read(path)? != *content {
            found.push(path.to_owned());
        }
    }
    let Ok(api) = reachable_api(Duration::ZERO) else { return Ok(found) };
    let objects = change
        .steps
        .iter()
        .filter_map(|step| if let Step::Object(object) = step { side(object).as_ref() } else { None });
    found.extend(objects.filter_map(|object| changed_config_map(&api, object)));
    Ok(found)
}

fn changed_config_map(api: &Api, object: &serde_json::Value) -> Option<String> {
    let (kind, namespace, name) = Kind::locate(object).ok().filter(|(kind, ..)| kind.name == Kind::CONFIG_MAP.name)?;
    let live = api.get(kind, namespace, name).ok()?.unwrap_or_default();
    let differs = object["data"].as_object()?.iter().any(|(key, text)| live["data"][key] != *text);
    differs.then(|| format!("the ConfigMap {name}"))
}
