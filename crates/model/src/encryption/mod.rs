//! Whether a new encryption config can read all that the old one wrote, on every API server.

mod resource;
mod scan;
mod staging;

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kubewright_pki::{decrypts, digest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use resource::resource_of;
pub use scan::{Data, Visitor, keys_in_use, unreadable};
pub use staging::reading_both;

use crate::json::list;

/// What stands for data that is not encrypted, where a key's prefix would.
pub const PLAIN: &str = "identity";

/// For each resource, such as `secrets`, the prefixes of the keys that its data uses.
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
pub fn describe(prefix: &str) -> String {
    match prefix.split(':').collect::<Vec<_>>().as_slice() {
        [_, _, provider, _, name, ..] => format!("the {provider} key `{}`", name.escape_debug()),
        _ => format!("no encryption (the `{PLAIN}` provider)"),
    }
}

/// An EncryptionConfiguration with its secrets. The default is no encryption.
#[derive(Clone, Default)]
pub struct Config {
    pub keys: Keys,
    /// By the key's fingerprint. A KMS key has none here.
    secrets: BTreeMap<String, Secret>,
}

#[derive(Clone)]
struct Secret {
    provider: String,
    /// With the key's whole name.
    prefix: String,
    bytes: Vec<u8>,
}

impl Config {
    /// Reads an EncryptionConfiguration. What cannot be read gives no keys.
    pub fn parse(text: &[u8]) -> Self {
        let written = kubewright_yaml::parse_json_value("", &String::from_utf8_lossy(text)).unwrap_or_default();
        let mut config = Self::default();
        for entry in list(&written["resources"]) {
            let resources = list(&entry["resources"]).iter().filter_map(Value::as_str).map(str::to_owned).collect();
            let providers = list(&entry["providers"]).iter().filter_map(Value::as_object).flatten();
            let keys = providers.flat_map(|(provider, settings)| config.add(provider, settings)).collect();
            config.keys.0.push(Rule { resources, keys });
        }
        config
    }

    fn add(&mut self, provider: &str, settings: &Value) -> Vec<Key> {
        let mut key = |version: &str, entry: &Value| {
            let whole = format!("k8s:enc:{provider}:{version}:{}:", entry["name"].as_str().unwrap_or_default());
            // A name may hold colons, but only its first part can be told from the ciphertext.
            let prefix = prefix_of(whole.as_bytes());
            let fingerprint = digest(format!("{prefix}{}", entry["secret"]).as_bytes());
            if provider != "kms" {
                // Go passes over the line ends of a secret that was pasted in.
                let written = entry["secret"].as_str().unwrap_or_default().replace(['\r', '\n'], "");
                let bytes = STANDARD.decode(written).unwrap_or_default();
                self.secrets
                    .insert(fingerprint.clone(), Secret { provider: provider.to_owned(), prefix: whole, bytes });
            }
            Key { fingerprint, prefix }
        };
        match provider {
            PLAIN => vec![Key { prefix: PLAIN.to_owned(), fingerprint: PLAIN.to_owned() }],
            "kms" => vec![key(settings["apiVersion"].as_str().unwrap_or("v1"), settings)],
            _ => list(&settings["keys"]).iter().map(|entry| key("v1", entry)).collect(),
        }
    }

    /// Whether an API server with this config can read the value that etcd holds under `name`.
    /// A KMS key is in its plugin and not in the file, so there the name must do.
    fn reads(&self, resource: &str, name: &[u8], value: &[u8]) -> bool {
        let prefix = prefix_of(value);
        let opens = |key: &Key| {
            self.secrets.get(&key.fingerprint).is_none_or(|Secret { provider, prefix, bytes }| {
                value.strip_prefix(prefix.as_bytes()).is_some_and(|sealed| decrypts(provider, bytes, name, sealed))
            })
        };
        self.keys.of(resource).map_or(prefix == PLAIN, |keys| keys.iter().any(|key| key.prefix == prefix && opens(key)))
    }
}

impl Keys {
    /// Those of an EncryptionConfiguration. What cannot be read gives none.
    pub fn parse(text: &[u8]) -> Self {
        Config::parse(text).keys
    }

    /// Whether it encrypts nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// They tell its keys apart, and give none away.
    pub fn fingerprints(&self) -> BTreeSet<String> {
        self.pairs(usize::MAX).map(|(_, key)| key.fingerprint.clone()).filter(|it| it != PLAIN).collect()
    }

    /// The prefix of the key with which it writes a resource, if it covers that.
    pub fn writes(&self, resource: &str) -> Option<&str> {
        Some(&self.of(resource)?.first()?.prefix)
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
        self.of(resource).map_or(key.prefix == PLAIN, |keys| keys.contains(&key))
    }

    /// The keys of a resource, or `None` if it is not covered. The first name that fits counts, wherever it stands.
    fn of(&self, resource: &str) -> Option<Vec<&Key>> {
        let group = format!("*.{}", resource.split_once('.').map_or("", |(_, group)| group));
        let fits = |name: &&String| name.trim_end_matches('.') == resource || [&group, "*.*"].contains(&name.as_str());
        let name = self.0.iter().flat_map(|rule| &rule.resources).find(fits)?;
        Some(self.0.iter().filter(|rule| rule.resources.contains(name)).flat_map(|rule| &rule.keys).collect())
    }

    /// Whether it reads all of `in_use`, which `writer` may have written.
    pub fn reads_all(&self, writer: &Self, in_use: &KeysInUse) -> bool {
        in_use.iter().all(|(resource, prefixes)| {
            let keys = writer.of(resource).unwrap_or_default();
            let plain = Key { prefix: PLAIN.to_owned(), fingerprint: PLAIN.to_owned() };
            keys.into_iter()
                .chain([&plain])
                .filter(|key| prefixes.contains(&key.prefix))
                .all(|key| self.reads(resource, key))
        })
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
    fn old_settings_must_read_all_that_the_new_have_written() {
        let new = config(&["one=a", PLAIN]);
        let in_use = KeysInUse::from([
            ("secrets".to_owned(), [ONE.to_owned(), PLAIN.to_owned()].into()),
            ("pods".to_owned(), [PLAIN.to_owned()].into()),
        ]);
        assert!(config(&["two=b", "one=a", PLAIN]).reads_all(&new, &in_use));
        for old in [config(&["one=a"]), config(&["two=b", PLAIN]), config(&["one=changed", PLAIN]), Keys::default()] {
            assert!(!old.reads_all(&new, &in_use), "{old:?}");
        }
    }

    #[test]
    fn a_resource_is_covered_by_the_first_name_that_fits() {
        let rule =
            |resources: &str, key: &str| format!("{{resources: [{resources}], providers: [{{kms: {{name: {key}}}}}]}}");
        let rules = [rule("widgets.example.com", "a"), rule("'*.apps', secrets", "b"), rule("secrets, '*.'", "c")];
        let config = Config::parse(format!("resources: [{}]", rules.join(", ")).as_bytes());
        let readers = |resource| {
            let reads = |key: &&str| config.reads(resource, b"", format!("k8s:enc:kms:v1:{key}:x").as_bytes());
            ["a", "b", "c"].into_iter().filter(reads).collect::<String>()
        };
        let resources = ["widgets.example.com", "gadgets.example.com", "deployments.apps", "secrets", "pods"];
        assert_eq!(resources.map(readers), ["a", "", "b", "bc", "c"]);
        assert!(config.reads("gadgets.example.com", b"", b"{}") && !config.reads("pods", b"", b"k8s\0"));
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
