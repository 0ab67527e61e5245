//! What a stored document held before, which tells a node that lags from one that was edited.
//!
//! It is an annotation of the document's own ConfigMap, so that it changes with it, and a worker may read it.

use jiff::Timestamp;
use kubewright_pki::digest;
use kubewright_render::{Renderer, Tokens};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Texts;
use super::record::with_settings;
use crate::format::{from_versioned, versioned};
use crate::json::{items, text};
use crate::objects::Objects;
use crate::settings::{OwnSettings, compare};
use crate::stored::ConfigMapKey;
use crate::{Context, Result};

/// The annotation that holds it.
pub const ANNOTATION: &str = "kubewright.dev/history";
const FORMAT: u64 = 1;
/// A ConfigMap's annotations may take 256 KiB together.
const MOST_BYTES: usize = 64 << 10;

/// The past of one stored document.
#[derive(Debug, Clone)]
pub struct History {
    pub place: ConfigMapKey,
    /// The ConfigMap, or null if there is none.
    pub config_map: Value,
    /// Who changed the document last, and when, if that left no entry here.
    pub unrecorded_edit: Option<(String, Timestamp)>,
    /// What a control plane that joins must accept, beside what the config says.
    pub tokens: Tokens,
    /// Oldest first.
    changes: Vec<Former>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Annotation {
    /// That of the document's text, when the annotation was written.
    digest: String,
    changes: Vec<Former>,
    tokens: Tokens,
}

/// The settings that one change replaced.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Former {
    until: Option<Timestamp>,
    settings: OwnSettings,
}

impl History {
    /// Reads it. A bootstrap token's or a node's rights are enough.
    pub fn read(api: &dyn Objects, place: ConfigMapKey) -> Result<Self> {
        let config_map = place.get(api).context(format!("cannot read the ConfigMap {}", place.config_map))?;
        Self::of(place, config_map.unwrap_or_default())
    }

    fn of(place: ConfigMapKey, config_map: Value) -> Result<Self> {
        let written = config_map["metadata"]["annotations"][ANNOTATION].as_str();
        let name = format!("the annotation {ANNOTATION} of the ConfigMap {}", place.config_map);
        let written = written.map(|text| from_versioned::<Annotation>(&name, text.as_bytes(), FORMAT)).transpose()?;
        let Annotation { digest: recorded, changes, tokens } = written.unwrap_or_default();

        let is_recorded = recorded == digest(config_map["data"][place.key].as_str().unwrap_or_default().as_bytes());
        let owns_text = |entry: &&Value| entry["fieldsV1"]["f:data"].get(format!("f:{}", place.key)).is_some();
        let owners = items(&config_map, "/metadata/managedFields").iter().filter(owns_text);
        let edits = owners.filter(|entry| entry["time"] != config_map["metadata"]["creationTimestamp"]);
        let edits = edits.filter_map(|it| Some((text(it, "/manager").to_owned(), text(it, "/time").parse().ok()?)));
        let unrecorded_edit = edits.max_by_key(|(_, time)| *time).filter(|_| !is_recorded);
        Ok(Self { place, config_map, unrecorded_edit, tokens, changes })
    }

    /// Takes in the one earlier document that format 1 of the state kept, whose time is not known.
    pub fn start_from(&mut self, previous: &Value, current: &Value) {
        if self.changes.is_empty() && !previous.is_null() {
            self.changes.push(Former { until: None, settings: replaced(previous, current) });
        }
    }

    /// Puts each text that is known in the place of its digest.
    pub fn open(&mut self, texts: &Texts) {
        self.changes.iter_mut().for_each(|change| texts.open_settings(&mut change.settings));
    }

    /// `current` under each document that was stored after `time`, oldest first.
    pub fn configs_since<'a>(&self, time: Option<Timestamp>, current: &Renderer<'a>) -> Vec<Renderer<'a>> {
        let recent =
            self.changes.iter().rev().take_while(|change| change.until.is_none_or(|until| Some(until) >= time));
        let earlier = recent.scan(current.clone(), |config, change| {
            let (own, none) = (&change.settings, &OwnSettings::new());
            let (cluster, kubelet) = if self.place == ConfigMapKey::CLUSTER { (own, none) } else { (none, own) };
            *config = with_settings(config, cluster, kubelet).ok()?;
            Some(config.clone())
        });
        earlier.collect::<Vec<_>>().into_iter().rev().collect()
    }

    /// The annotation once the document has gone from `old` to `new`, which is stored `now` as `text`.
    pub fn after(&self, old: &Value, new: &Value, text: &str, tokens: &Tokens, now: Timestamp) -> String {
        let mut changes = self.changes.clone();
        changes.push(Former { until: Some(now), settings: replaced(old, new) });
        changes.retain(|change| !change.settings.is_empty());
        changes.iter_mut().for_each(|change| Texts::default().seal_secrets(&mut change.settings));
        while !changes.is_empty() && json!(changes).to_string().len() > MOST_BYTES {
            changes.remove(0);
        }
        versioned(&Annotation { digest: digest(text.as_bytes()), changes, tokens: tokens.clone() }, FORMAT)
    }
}

/// A node's version is read from its images, so that needs no history.
fn replaced(old: &Value, new: &Value) -> OwnSettings {
    let changes = compare(old, new).into_iter().filter(|change| !change.setting.is_under("kubernetesVersion"));
    changes.map(|change| (change.setting, change.from.unwrap_or_default())).collect()
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::Version;
    use kubewright_config::Documents;
    use kubewright_render::{HostFacts, NodeSettings, UnknownDisk};

    use super::*;

    fn config_map(text: &str, annotation: Option<&str>) -> Value {
        let owner = json!({"manager": "kubectl-edit", "time": "2030-01-02T00:00:00Z", "fieldsV1": {"f:data": {"f:kubelet": {}}}});
        let metadata = json!({"annotations": {ANNOTATION: annotation}, "managedFields": [owner]});
        json!({"metadata": metadata, "data": {"kubelet": text}})
    }

    #[test]
    fn earlier_documents_are_rebuilt_and_their_secrets_are_not_kept() {
        let header = json!({"Authorization": ["hunter2"]});
        let documents =
            [json!({"maxPods": 1, "staticPodURLHeader": header}), json!({"maxPods": 2}), json!({"maxPods": 3})];
        let mut history = History::of(ConfigMapKey::KUBELET, Value::Null).unwrap();
        for pair in documents.windows(2) {
            let annotation = history.after(&pair[0], &pair[1], "text", &Tokens::default(), Timestamp::UNIX_EPOCH);
            assert!(!annotation.contains("hunter2"), "{annotation}");
            history = History::of(ConfigMapKey::KUBELET, config_map("text", Some(&annotation))).unwrap();
        }
        let mut on_node = Texts::default();
        on_node.add("hunter2");
        history.open(&on_node);

        let (none, version) = (Documents::default(), Version::new(1, 34, 3));
        let current = Renderer::new(&none, NodeSettings::of(&none), &version, HostFacts::default(), &UnknownDisk);
        let current = Renderer { kubelet: Some(documents[2].clone()), ..current };
        let earlier: Vec<_> = history.configs_since(None, &current).iter().map(Renderer::kubelet_config).collect();
        assert_eq!([&earlier[0]["maxPods"], &earlier[1]["maxPods"]], [1, 2]);
        assert_eq!(earlier[0]["staticPodURLHeader"], header);
        assert!(history.configs_since(Some(Timestamp::MAX), &current).is_empty(), "a later node never had them");
    }

    #[test]
    fn an_edit_by_another_tool_is_noticed() {
        let ours = History::of(ConfigMapKey::KUBELET, Value::Null).unwrap().after(
            &json!({}),
            &json!({}),
            "a",
            &Tokens::default(),
            Timestamp::UNIX_EPOCH,
        );
        let editor = |text| History::of(ConfigMapKey::KUBELET, config_map(text, Some(&ours))).unwrap().unrecorded_edit;
        assert_eq!(editor("a"), None);
        assert_eq!(editor("b").unwrap().0, "kubectl-edit");
    }
}
