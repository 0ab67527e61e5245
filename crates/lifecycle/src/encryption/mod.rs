//! Whether a new encryption config can read all that the old one wrote, on every API server.

mod scan;

use std::collections::{BTreeMap, BTreeSet};

use kubewright_pki::digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use scan::scan;

use crate::json::list;

/// What stands for data that is not encrypted, where a key's prefix would.
pub const PLAIN: &str = "identity";

/// For each folder of etcd below `/registry/`, such as `secrets`, the prefixes of the keys that its data uses.
pub type KeysInUse = BTreeMap<String, BTreeSet<String>>;

/// The keys of an EncryptionConfiguration, in a form that is safe to publish. The default is no encryption.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keys(Vec<Rule>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Rule {
    resources: Vec<String>,
    /// The first one writes.
    keys: Vec<Key>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Key {
    prefix: String,
    /// Tells two keys of one name apart, without being the key.
    fingerprint: String,
}

/// The prefix of the key that a value in etcd was written with.
pub fn prefix_of(value: &[u8]) -> String {
    let colons = value.iter().enumerate().filter(|(_, byte)| **byte == b':');
    match colons.map(|(at, _)| at).nth(4).filter(|_| value.starts_with(b"k8s:enc:")) {
        Some(end) => String::from_utf8_lossy(value.get(..=end).unwrap_or_default()).into_owned(),
        None => PLAIN.to_owned(),
    }
}

/// The key with this prefix, as a message names it.
pub(crate) fn describe(prefix: &str) -> String {
    match prefix.split(':').collect::<Vec<_>>().as_slice() {
        [_, _, provider, _, name, ..] => format!("the {provider} key `{}`", name.escape_debug()),
        _ => format!("no encryption (the `{PLAIN}` provider)"),
    }
}

fn keys_of(provider: &Value) -> Vec<Key> {
    let key = |kind: &str, version: &str, entry: &Value| {
        // A name may hold colons, but only its first part can be told from the ciphertext.
        let prefix =
            prefix_of(format!("k8s:enc:{kind}:{version}:{}:", entry["name"].as_str().unwrap_or_default()).as_bytes());
        Key { fingerprint: digest(format!("{prefix}{}", entry["secret"]).as_bytes()), prefix }
    };
    let providers = provider.as_object().into_iter().flatten();
    providers
        .flat_map(|(kind, settings)| match kind.as_str() {
            PLAIN => vec![Key { prefix: PLAIN.to_owned(), fingerprint: PLAIN.to_owned() }],
            "kms" => vec![key(kind, settings["apiVersion"].as_str().unwrap_or("v1"), settings)],
            _ => list(&settings["keys"]).iter().map(|entry| key(kind, "v1", entry)).collect(),
        })
        .collect()
}

/// Whether `resource`, as an EncryptionConfiguration names it, can be what etcd keeps in `folder`.
/// Built-in resources are kept under their own name, and custom ones under their group's.
fn covers(resource: &str, folder: &str) -> bool {
    let (name, group) = resource.split_once('.').unwrap_or((resource, ""));
    let stored_as = match name {
        "nodes" => "minions",
        "endpoints" => "services",
        "ingresses" => "ingress",
        "replicationcontrollers" => "controllers",
        name => name,
    };
    stored_as == folder || group == folder || (name == "*" && (group == "*" || !folder.contains('.')))
}

impl Keys {
    /// Reads an EncryptionConfiguration. What cannot be read gives no keys.
    pub fn parse(text: &[u8]) -> Self {
        let config = kubewright_yaml::parse_json_value("", &String::from_utf8_lossy(text)).unwrap_or_default();
        let rule = |entry: &Value| Rule {
            resources: list(&entry["resources"]).iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            keys: list(&entry["providers"]).iter().flat_map(keys_of).collect(),
        };
        Self(list(&config["resources"]).iter().map(rule).collect())
    }

    /// Whether it encrypts nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The prefixes of the keys that it writes with and that `reader` cannot read.
    pub fn unreadable_by(&self, reader: &Self) -> BTreeSet<&str> {
        self.unknown_to(reader, 1)
    }

    /// The prefixes of all its keys that `reader` lacks, for the same resources.
    pub fn lacking_in(&self, reader: &Self) -> BTreeSet<&str> {
        self.unknown_to(reader, usize::MAX)
    }

    fn unknown_to(&self, reader: &Self, keys_each: usize) -> BTreeSet<&str> {
        let unknown = self.pairs(keys_each).filter(|(resource, key)| !reader.reads(resource, key));
        unknown.map(|(_, key)| key.prefix.as_str()).collect()
    }

    fn reads(&self, resource: &str, key: &Key) -> bool {
        self.rule_for(resource).map_or(key.prefix == PLAIN, |rule| rule.keys.contains(key))
    }

    fn rule_for(&self, resource: &str) -> Option<&Rule> {
        let group = format!("*.{}", resource.split_once('.').map_or("", |(_, group)| group));
        self.0.iter().find(|rule| rule.resources.iter().any(|name| [resource, &group, "*.*"].contains(&name.as_str())))
    }

    /// Each folder and key of `in_use` that it cannot read. `old` shows a key whose name stayed while its secret changed.
    pub fn lost<'a>(&self, old: Option<&Self>, in_use: &'a KeysInUse) -> Vec<(&'a str, &'a str)> {
        let used = in_use.iter().flat_map(|(folder, keys)| keys.iter().map(move |key| (folder.as_str(), key.as_str())));
        used.filter(|(folder, prefix)| {
            let now = self.fingerprints(folder, prefix);
            if *prefix == PLAIN {
                // A wildcard or a group may not really cover the folder, so only an exact name counts against it.
                return now.is_empty() && self.pairs(1).any(|(resource, _)| resource == *folder || resource == "*.*");
            }
            now.is_empty() || old.is_some_and(|old| !old.fingerprints(folder, prefix).is_subset(&now))
        })
        .collect()
    }

    fn fingerprints(&self, folder: &str, prefix: &str) -> BTreeSet<&str> {
        let matching =
            self.pairs(usize::MAX).filter(|(resource, key)| covers(resource, folder) && key.prefix == prefix);
        matching.map(|(_, key)| key.fingerprint.as_str()).collect()
    }

    fn pairs(&self, keys_each: usize) -> impl Iterator<Item = (&str, &Key)> {
        self.0.iter().flat_map(move |rule| {
            rule.resources
                .iter()
                .flat_map(move |name| rule.keys.iter().take(keys_each).map(move |key| (name.as_str(), key)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: &str = "k8s:enc:aescbc:v1:one:";

    fn config(providers: &[&str]) -> Keys {
        let provider = |name: &&str| match name.split_once('=') {
            Some((name, secret)) => format!("{{aescbc: {{keys: [{{name: {name}, secret: {secret}}}]}}}}"),
            None => "{identity: {}}".to_owned(),
        };
        let providers: Vec<_> = providers.iter().map(provider).collect();
        Keys::parse(format!("resources: [{{resources: [secrets], providers: [{}]}}]", providers.join(", ")).as_bytes())
    }

    #[test]
    fn a_values_prefix_names_its_key() {
        assert_eq!(prefix_of(b"k8s:enc:aescbc:v1:one:\xff:x"), ONE);
        assert_eq!(prefix_of(b"k8s\0a:b:c:d:e:f"), PLAIN);
    }

    #[test]
    fn a_key_is_lost_when_dropped_or_replaced_while_data_uses_it() {
        let old = config(&["one=a", PLAIN]);
        let in_use = KeysInUse::from([
            ("secrets".to_owned(), [ONE.to_owned(), PLAIN.to_owned()].into()),
            ("pods".to_owned(), [PLAIN.to_owned()].into()),
        ]);
        assert_eq!(config(&["two=b", "one=a", PLAIN]).lost(Some(&old), &in_use), []);
        assert_eq!(config(&["one=a"]).lost(Some(&old), &in_use), [("secrets", PLAIN)]);
        for new in [config(&["two=b", PLAIN]), config(&["one=changed", PLAIN]), Keys::default()] {
            assert_eq!(new.lost(Some(&old), &in_use), [("secrets", ONE)]);
        }
    }

    #[test]
    fn a_key_must_be_readable_elsewhere_before_it_writes() {
        let (staged, promoted) = (config(&[PLAIN, "one=a"]), config(&["one=a", PLAIN]));
        assert!(staged.unreadable_by(&Keys::default()).is_empty());
        assert_eq!(staged.lacking_in(&Keys::default()), [ONE].into());
        assert_eq!(promoted.unreadable_by(&Keys::default()), [ONE].into());
        assert!(promoted.unreadable_by(&staged).is_empty());
        assert_eq!(staged.unreadable_by(&config(&["one=a"])), [PLAIN].into());
    }
}
