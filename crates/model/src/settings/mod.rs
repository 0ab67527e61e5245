//! A document as a flat set of named settings, which can be compared, shown and laid over another document.
//!
//! Lists whose items have names (`extraArgs`, `extraVolumes`, `extraEnvs`) count as maps, so that
//! `apiServer.extraArgs.audit-log-path` is one setting wherever it stands in its list. Any other list is one value.

mod compare;
mod pod;
mod scope;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use compare::{flag_settings, kubelet_settings, manifest_settings, mirror_departures, mirror_differences};
pub use pod::{pod_flag, pod_flags, pod_image, pod_images, pod_settings, split_image};
pub use scope::SettingScope;

/// What output shows for a setting with no value.
pub const UNSET: &str = "(not set)";

const FLAG_LISTS: [&str; 2] = ["extraArgs", "kubeletExtraArgs"];
const NAMED_LISTS: [&str; 2] = ["extraVolumes", "extraEnvs"];

/// The name of a setting: the keys that lead to it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Setting(pub Vec<String>);

impl Setting {
    /// A setting that is one word, such as `image`.
    pub fn named(name: impl Into<String>) -> Self {
        Self(vec![name.into()])
    }

    fn child(&self, key: &str) -> Self {
        Self(self.0.iter().cloned().chain([key.to_owned()]).collect())
    }

    /// Whether this is the setting with that dotted name, or lies below it.
    pub fn is_under(&self, name: &str) -> bool {
        let mut keys = self.0.iter();
        name.split('.').all(|key| keys.next().is_some_and(|own| own == key))
    }

    /// Whether output masks this value, or a part of it.
    pub fn hides(&self, value: &Value) -> bool {
        kubewright_mask::setting(&self.0, value) != *value
    }

    /// A value of this setting as output shows it: on one line, with secrets masked.
    pub fn show(&self, value: &Value) -> String {
        match kubewright_mask::setting(&self.0, value) {
            Value::String(text) if !text.is_empty() && !text.contains(char::is_control) => text,
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.join(".").escape_debug())
    }
}

/// Every setting of a document that has a value.
pub type Settings = BTreeMap<Setting, Value>;

/// The settings in which a node departs from a shared document. Null stands for one that it leaves out.
pub type OwnSettings = Vec<(Setting, Value)>;

/// Flattens a document. A flag's value is its text, or a list of texts if it is repeated.
pub fn settings(document: &Value) -> Settings {
    let mut found = Settings::new();
    collect(&Setting::default(), document, &mut found);
    found.retain(|setting, _| !setting.is_under("apiVersion") && !setting.is_under("kind"));
    found
}

fn collect(at: &Setting, value: &Value, found: &mut Settings) {
    let key = at.0.last().map_or("", String::as_str);
    match value {
        Value::Null => {}
        Value::Object(fields) => fields.iter().for_each(|(key, value)| collect(&at.child(key), value, found)),
        Value::Array(flags) if FLAG_LISTS.contains(&key) => {
            flags.iter().for_each(|flag| add_flag(found, at.child(name_of(flag)), flag["value"].clone()));
        }
        Value::Array(items) if NAMED_LISTS.contains(&key) => {
            found.extend(items.iter().map(|item| (at.child(name_of(item)), without_name(item))));
        }
        Value::Array(items) if items.is_empty() => {}
        _ => drop(found.insert(at.clone(), value.clone())),
    }
}

fn add_flag(found: &mut Settings, setting: Setting, value: Value) {
    match found.get_mut(&setting) {
        Some(Value::Array(values)) => values.push(value),
        Some(first) => *first = json!([first.take(), value]),
        None => drop(found.insert(setting, value)),
    }
}

fn name_of(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}

fn without_name(item: &Value) -> Value {
    let fields = item.as_object().into_iter().flatten().filter(|(key, _)| *key != "name");
    Value::Object(fields.map(|(key, value)| (key.clone(), value.clone())).collect())
}

/// Gives `setting` a value in `document`, in the form that [`settings`] reports it. Null takes the setting out.
pub fn set(document: &mut Value, setting: &Setting, value: &Value) {
    set_at(document, &setting.0, value);
}

fn set_at(at: &mut Value, keys: &[String], value: &Value) {
    let Some((key, rest)) = keys.split_first() else {
        *at = value.clone();
        return;
    };
    if !at.is_object() {
        *at = Value::Object(Map::new());
    }
    let (is_flags, is_named) = (FLAG_LISTS.contains(&key.as_str()), NAMED_LISTS.contains(&key.as_str()));
    let items: Vec<Value> = match (rest, value) {
        ([], Value::Null) => return drop(at.as_object_mut().map(|fields| fields.remove(key))),
        ([_], Value::Null) if is_flags || is_named => Vec::new(),
        ([name], Value::Array(values)) if is_flags => {
            values.iter().map(|value| json!({"name": name, "value": value})).collect()
        }
        ([name], _) if is_flags => vec![json!({"name": name, "value": value})],
        ([name], Value::Object(fields)) if is_named => {
            vec![Value::Object(fields.clone().into_iter().chain([("name".to_owned(), json!(name))]).collect())]
        }
        (_, Value::Null) if at[key].is_null() => return,
        _ => return set_at(&mut at[key], rest, value),
    };
    let others = at[key].as_array().into_iter().flatten().filter(|item| !rest.iter().any(|name| name == name_of(item)));
    at[key] = others.cloned().chain(items).collect();
}

/// A setting that two documents disagree on.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub setting: Setting,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

impl Difference {
    /// Both values as output shows them, masked.
    pub fn shown(&self) -> [Option<String>; 2] {
        [&self.from, &self.to].map(|value| value.as_ref().map(|value| self.setting.show(value)))
    }
}

/// `name: from -> to`, masked.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = self.shown().map(|value| value.unwrap_or_else(|| UNSET.to_owned()));
        write!(f, "{}: {from} -> {to}", self.setting)
    }
}

/// What differs between two documents, in order of name.
pub fn compare(from: &Value, to: &Value) -> Vec<Difference> {
    differences(&settings(from), &settings(to))
}

/// What differs between two sets of settings, in order of name.
pub fn differences(from: &Settings, to: &Settings) -> Vec<Difference> {
    let names: BTreeSet<&Setting> = from.keys().chain(to.keys()).collect();
    let differing = names.into_iter().filter(|name| from.get(name) != to.get(name));
    differing
        .map(|name| Difference { setting: name.clone(), from: from.get(name).cloned(), to: to.get(name).cloned() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document() -> Value {
        json!({"kind": "K", "a": {"list": [1], "empty": {}, "extraArgs": [
            {"name": "issuer", "value": "x"}, {"name": "v", "value": "2"}, {"name": "issuer", "value": "y"}],
            "extraVolumes": [{"name": "logs", "hostPath": "/l"}]}})
    }

    #[test]
    fn a_value_is_shown_on_one_line_without_its_secrets() {
        let shown = Setting::named("hooks").show(&json!([{"token": "hunter2", "url": "https://u:p@a"}]));
        assert_eq!(shown, r#"[{"token":"<masked>","url":"https://<masked>@a"}]"#);
        assert_eq!(Setting::named("v").show(&"\u{1b}[2J".into()), r#""\u001b[2J""#);
    }

    #[test]
    fn named_lists_count_as_maps() {
        let shown: Vec<_> = settings(&document()).iter().map(|(name, value)| format!("{name}={value}")).collect();
        let volume = r#"a.extraVolumes.logs={"hostPath":"/l"}"#;
        assert_eq!(shown, [r#"a.extraArgs.issuer=["x","y"]"#, r#"a.extraArgs.v="2""#, volume, "a.list=[1]"]);
    }

    #[test]
    fn settings_laid_over_a_document_replace_their_namesakes_only() {
        let mut other = json!({"a": {"extraArgs": [{"name": "issuer", "value": "z"}, {"name": "own", "value": "1"}]}});
        settings(&document()).iter().for_each(|(name, value)| set(&mut other, name, value));
        let left = differences(&settings(&document()), &settings(&other));
        assert_eq!(left.iter().map(|each| each.setting.to_string()).collect::<Vec<_>>(), ["a.extraArgs.own"]);
        settings(&other.clone()).keys().for_each(|name| set(&mut other, name, &Value::Null));
        assert_eq!(settings(&other), Settings::new());
    }
}
