//! The facts of one release, and their stored form.

use std::collections::BTreeMap;

use kubewright_catalog::table::Topic;
use kubewright_catalog::{LEARNED_FORMAT, Version, parse_learned};

/// What a fact is about: topic, scope and name.
pub type Key = (Topic, String, String);

/// The facts of one release, in the order of their tables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts(pub(crate) BTreeMap<Key, String>);

/// What one set of binaries showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measurement {
    pub version: Version,
    pub facts: Facts,
}

impl Facts {
    pub(crate) fn insert(&mut self, topic: Topic, scope: &str, name: &str, value: impl Into<String>) {
        self.0.insert((topic, scope.into(), name.into()), value.into());
    }

    /// How many facts of a topic there are.
    pub fn count(&self, topic: Topic) -> usize {
        self.0.keys().filter(|key| key.0 == topic).count()
    }
}

/// One line of a table.
pub fn row((_, scope, name): &Key, releases: &str, value: &str) -> String {
    format!("{}\n", [scope, name, releases, value].join("\t").trim_end())
}

impl Measurement {
    /// The text that [`kubewright_catalog::Catalog::with_learned`] reads.
    pub fn to_stored(&self) -> String {
        let mut text = format!("{LEARNED_FORMAT}\n{}\n", self.version);
        let releases = self.version.minor.to_string();
        for topic in Topic::ALL {
            text.extend(["\n", topic.name(), "\n"]);
            let facts = self.facts.0.iter().filter(|(key, _)| key.0 == topic);
            text.extend(facts.map(|(key, value)| row(key, &releases, value)));
        }
        text + "\nend\n"
    }

    /// Reads back what [`Self::to_stored`] wrote.
    pub fn from_stored(text: &str) -> Option<Self> {
        let (version, tables) = parse_learned(text).ok()?;
        let mut facts = Facts::default();
        for (topic, table) in Topic::ALL.into_iter().zip(tables) {
            table.rows().for_each(|row| facts.insert(topic, row.scope, row.name, row.value));
        }
        Some(Self { version, facts })
    }
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::{Basis, Catalog, Component, FlagType, LearnedError, Minor};

    use super::*;

    fn sample() -> Measurement {
        let mut facts = Facts::default();
        facts.insert(Topic::Flags, "kubelet", "vendor-mode", "bool");
        facts.insert(Topic::Names, "patch-target", "etcd", "");
        Measurement { version: Version::new(1, 40, 2), facts }
    }

    #[test]
    fn a_stored_measurement_is_read_back() {
        assert_eq!(Measurement::from_stored(&sample().to_stored()), Some(sample()));
    }

    #[test]
    fn a_learned_release_answers_for_itself_and_newer_ones() {
        let catalog = Catalog::embedded().with_learned(sample().to_stored()).unwrap();
        for (minor, basis) in [(40, Basis::Learned), (41, Basis::Newer)] {
            let release = catalog.release(Minor(minor));
            assert_eq!(release.basis(), basis);
            assert_eq!(release.flag(Component::Kubelet, "vendor-mode").unwrap().value_type, FlagType::Bool);
            assert_eq!(release.patch_targets().collect::<Vec<_>>(), ["etcd"]);
        }
        assert_eq!(catalog.release(Minor(34)).flag(Component::Kubelet, "vendor-mode"), None);
    }

    #[test]
    fn a_cut_or_foreign_file_is_refused() {
        let text = sample().to_stored();
        for length in 0..text.len() {
            assert!(Catalog::embedded().with_learned(text[..length].into()).is_err(), "{length}");
        }
        let newer = text.replace(LEARNED_FORMAT, "kubewright-catalog 12");
        assert_eq!(Catalog::embedded().with_learned(newer).unwrap_err(), LearnedError::Format);
    }
}
