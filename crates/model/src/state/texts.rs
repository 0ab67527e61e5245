//! Others read what is in the cluster, so a patch or a secret is published only as its digest. Its text stays here.

use std::collections::BTreeMap;

use kubewright_pki::digest;
use kubewright_render::paths;
use serde_json::Value;

use crate::files::Files;
use crate::settings::OwnSettings;
use crate::{Result, places};

const DIGEST: &str = "sha256:";

/// Texts, by their digests.
#[derive(Clone, Default)]
pub struct Texts(BTreeMap<String, String>);

impl std::fmt::Debug for Texts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

impl Texts {
    /// Adds those that this node keeps. Only root may read them.
    pub fn load(&mut self, disk: &dyn Files) -> Result<()> {
        // A hidden file is that of a write which was killed.
        for path in disk.children(places::TEXTS)?.iter().filter(|path| !paths::file_name(path).starts_with('.')) {
            self.add(&String::from_utf8_lossy(&disk.bytes(path)?));
        }
        Ok(())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each text, with the path at which a node keeps it.
    pub fn files(&self) -> impl Iterator<Item = (String, &String)> {
        self.0.iter().map(|(digest, text)| (paths::join(places::TEXTS, digest.trim_start_matches(DIGEST)), text))
    }

    /// Adds a text, and gives its digest.
    pub fn add(&mut self, text: &str) -> String {
        let digest = digest(text.as_bytes());
        self.0.insert(digest.clone(), text.to_owned());
        digest
    }

    /// The text with this digest.
    pub fn get(&self, digest: &str) -> Option<&String> {
        self.0.get(digest)
    }

    /// Adds every string in `value`, and gives it with their digests in their place.
    pub fn seal(&mut self, value: &Value) -> Value {
        map_strings(value, &mut |text| {
            if text.is_empty() || is_digest(text) { text.to_owned() } else { self.add(text) }
        })
    }

    /// [`Texts::seal`], for each setting that output would mask.
    pub fn seal_secrets(&mut self, settings: &mut OwnSettings) {
        for (_, value) in settings.iter_mut().filter(|(setting, value)| setting.hides(value)) {
            *value = self.seal(value);
        }
    }

    /// `value`, with the text in the place of each digest that is known.
    pub fn open(&self, value: &Value) -> Value {
        map_strings(value, &mut |text| self.get(text).map_or(text, String::as_str).to_owned())
    }

    /// [`Texts::open`], for each setting.
    pub fn open_settings(&self, settings: &mut OwnSettings) {
        settings.iter_mut().for_each(|(_, value)| *value = self.open(value));
    }
}

fn is_digest(text: &str) -> bool {
    text.strip_prefix(DIGEST).is_some_and(|hex| hex.len() == 64)
}

fn map_strings(value: &Value, map: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) => map(text).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, map)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), map_strings(value, map))).collect(),
        other => other.clone(),
    }
}
