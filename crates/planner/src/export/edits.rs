//! Hand edits as patches, so that a new node gets them too.

use kubewright_catalog::Component;
use kubewright_model::component::settings_of;
use kubewright_model::journal::ObjectChange;
use kubewright_model::json::list;
use kubewright_model::settings::{self, differences};
use kubewright_model::{Context, Result};
use serde_json::{Map, Value, json};

use crate::plan::patch_target;

const COMMAND: &str = "/spec/containers/0/command";
/// The lists that a strategic merge takes item by item, and by which field.
const MERGE_KEYS: [(&str, &str); 6] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("volumes", "name"),
    ("env", "name"),
    ("volumeMounts", "mountPath"),
    ("hostAliases", "ip"),
];

/// The names and texts of the patches that lead from `rendered` to `found`. The names sort after people's own.
pub(super) fn as_patches(
    component: Component,
    rendered: &Value,
    found: &Value,
    is_taken: &dyn Fn(&str) -> bool,
) -> Result<Vec<(String, String)>> {
    let patches = if component == Component::Kubelet {
        let mut edited = rendered.clone();
        for edit in differences(&settings_of(component, rendered), &settings_of(component, found)) {
            settings::set(&mut edited, &edit.setting, &edit.to.unwrap_or_default());
        }
        vec![("merge", ObjectChange::new(Some(rendered.clone()), Some(edited)).patch())]
    } else {
        let (mut rest, command) = (found.clone(), |pod: &Value| pod.pointer(COMMAND).cloned().unwrap_or_default());
        rest.pointer_mut(COMMAND).into_iter().for_each(|own| *own = command(rendered));
        let flags = flag_operations(list(&command(rendered)), list(&command(found)));
        vec![("json", flags.into()), ("strategic", strategic("", rendered, &rest).unwrap_or_default())]
    };
    let is_empty = |patch: &Value| patch.is_null() || *patch == json!([]) || *patch == json!({});
    let named = patches.into_iter().filter(|(_, patch)| !is_empty(patch)).map(|(kind, patch)| {
        let mut names =
            (0..).map(|more| format!("{}_hand-edits{}+{kind}.yaml", patch_target(component), "_".repeat(more)));
        let text = kubewright_yaml::to_yaml(&patch).context("cannot write a patch")?;
        Ok((names.find(|name| !is_taken(name)).unwrap_or_default(), text))
    });
    named.collect()
}

/// A word is removed by its place, so it is tested first: should a release move it, the patch fails and says so.
fn flag_operations(rendered: &[Value], found: &[Value]) -> Vec<Value> {
    let gone = rendered.iter().enumerate().rev().filter(|(_, word)| !found.contains(word));
    let removals = gone.flat_map(|(at, word)| {
        let path = format!("{COMMAND}/{at}");
        [json!({"op": "test", "path": path, "value": word}), json!({"op": "remove", "path": path})]
    });
    let added = found.iter().filter(|word| !rendered.contains(word));
    removals.chain(added.map(|word| json!({"op": "add", "path": format!("{COMMAND}/-"), "value": word}))).collect()
}

/// `None` if the two are the same.
fn strategic(field: &str, old: &Value, new: &Value) -> Option<Value> {
    let key = MERGE_KEYS.iter().find(|(list, _)| *list == field).map(|(_, key)| *key);
    let patch = match (old, new, key) {
        _ if old == new => return None,
        (Value::Object(before), Value::Object(after), _) => {
            let removed =
                before.keys().filter(|name| !after.contains_key(*name)).map(|name| (name.clone(), Value::Null));
            let changed = after.iter().filter_map(|(name, it)| Some((name.clone(), strategic(name, &old[name], it)?)));
            Value::Object(removed.chain(changed).collect::<Map<_, _>>())
        }
        (Value::Array(before), Value::Array(after), Some(key)) => {
            let namesake = |all: &[Value], item: &Value| all.iter().find(|other| other[key] == item[key]).cloned();
            let gone = before.iter().filter(|item| namesake(after, item).is_none());
            let changed = after.iter().filter_map(|item| {
                let mut patch = strategic("", &namesake(before, item).unwrap_or_default(), item)?;
                patch.as_object_mut()?.insert(key.to_owned(), item[key].clone());
                Some(patch)
            });
            gone.map(|item| json!({key: item[key], "$patch": "delete"})).chain(changed).collect()
        }
        _ => return Some(new.clone()),
    };
    (patch != json!([]) && patch != json!({})).then_some(patch)
}
