//! An undo as its user reads it first: each value that goes back, and how far that reaches.

use std::fmt::Write;

use kubewright_model::files::Content;
use kubewright_model::journal::{Change, FileChange, ObjectChange};
use kubewright_model::json::text;
use kubewright_model::settings::{
    Difference, Settings, differences, flag_settings, kubelet_settings, manifest_settings, pod_settings, settings,
};
use kubewright_model::{Reporter, state};
use kubewright_planner::plan::ValueChange;
use kubewright_render::{POD_COMPONENTS, parse_kubelet_flags_file, paths};
use serde_json::Value;

/// Shows `undo`, and gives the words that say what it changes beyond this node.
pub(super) fn show(title: &str, undo: &Change, reporter: &dyn Reporter) -> String {
    let (mut shown, mut shared) = (String::new(), Vec::new());
    let mut list = |heading: String, changes: Vec<Difference>| {
        if !changes.is_empty() {
            let _ = writeln!(shown, "{heading}:");
            shown.extend(changes.iter().map(|change| format!("  {}\n", ValueChange::from(change))));
        }
    };
    for step in undo.actions() {
        step.files().for_each(|file| list(format!("{} goes back", file.path), of_file(file)));
        let Some(object) = step.object() else { continue };
        let (kind, name) = (text(object.object(), "/kind"), text(object.object(), "/metadata/name"));
        if kind != "Node" && name != state::CONFIG_MAP {
            list(format!("The {kind} {name} goes back, for the whole cluster"), of_object(object));
            shared.extend((!shared.contains(&name) && object.before != object.after).then_some(name));
        }
    }
    let steps: String = undo.actions().zip(1..).map(|(step, number)| format!("  {number}. {step}\n")).collect();
    reporter.output(&format!("{shown}\nSteps to undo the last `{title}`:\n{steps}"));
    if shared.is_empty() { String::new() } else { format!(", and for the whole cluster in {}", shared.join(", ")) }
}

/// Only files of settings are shown: any other may hold a key.
fn of_file(file: &FileChange) -> Vec<Difference> {
    let read = |content: &Option<Content>| match content {
        Some(content) if POD_COMPONENTS.iter().any(|it| paths::manifest(it.name()) == file.path) => {
            manifest_settings(&content.yaml())
        }
        Some(content) if file.path == paths::KUBELET_CONFIG => kubelet_settings(&content.yaml()),
        Some(content) if file.path == paths::KUBELET_FLAGS => {
            flag_settings(&parse_kubelet_flags_file(&String::from_utf8_lossy(&content.0)))
        }
        _ => Settings::new(),
    };
    differences(&read(&file.before), &read(&file.after))
}

fn of_object(object: &ObjectChange) -> Vec<Difference> {
    let read = |side: &Option<Value>| {
        let side = side.as_ref().unwrap_or(&Value::Null);
        let texts = side["data"].as_object().into_iter().flatten().filter_map(|(_, text)| text.as_str());
        let documents = texts.map(|text| Content::from(text.to_owned()).yaml());
        let configs = documents.filter(|it| text(it, "/kind").ends_with("Configuration"));
        let mut found = pod_settings(&side["spec"]["template"]);
        found.extend(configs.flat_map(|config| settings(&config)));
        found
    };
    differences(&read(&object.before), &read(&object.after))
}
