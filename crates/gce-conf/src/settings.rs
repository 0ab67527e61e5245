//! The keys that the GCE provider reads, and an account of those that it drops.

use std::collections::HashMap;
use std::fmt;

use crate::gcfg::{self, Entry, Error, Section, Token};

/// The largest file that is read. Real ones hold a few hundred bytes.
pub const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Boolean,
    List,
}

const KEYS: &[(&str, Kind)] = &[
    ("alpha-features", Kind::List),
    ("api-endpoint", Kind::Text),
    ("container-api-endpoint", Kind::Text),
    ("local-zone", Kind::Text),
    ("multizone", Kind::Boolean),
    ("network-name", Kind::Text),
    ("network-project-id", Kind::Text),
    ("node-instance-prefix", Kind::Text),
    ("node-tags", Kind::List),
    ("project-id", Kind::Text),
    ("regional", Kind::Boolean),
    ("secondary-range-name", Kind::Text),
    ("stack-type", Kind::Text),
    ("subnetwork-name", Kind::Text),
    ("token-body", Kind::Text),
    ("token-url", Kind::Text),
];

/// The settings of a `gce.conf` that bear on finding disks. An empty value counts as unset, as in the provider.
///
/// It has no `Debug`, because `token_body` may be a secret.
#[derive(Clone, Default)]
pub struct GceConf {
    /// `project-id`.
    pub project_id: Option<String>,
    /// `local-zone`.
    pub local_zone: Option<String>,
    /// `api-endpoint`.
    pub api_endpoint: Option<String>,
    /// `token-url`. The word `nil` asks for application default credentials.
    pub token_url: Option<String>,
    /// `token-body`.
    pub token_body: Option<String>,
    /// `multizone`.
    pub multizone: bool,
    /// `regional`.
    pub regional: bool,
    /// What the provider passes over without a word, in file order.
    pub dropped: Vec<Dropped>,
}

/// A key or a section that has no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dropped {
    /// Its name and place.
    pub name: Token,
    /// Why it has none.
    pub reason: DropReason,
}

/// Why a key or a section has no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DropReason {
    /// The section holds keys, but is not a plain `[global]`.
    UnknownSection,
    /// `[global]` has no such key.
    UnknownKey {
        /// The key that was probably meant.
        nearest: Option<&'static str>,
    },
    /// The key is given another value further down.
    Overridden {
        /// The line of that value.
        line: usize,
    },
}

impl fmt::Display for Dropped {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name.text;
        match self.reason {
            DropReason::UnknownSection => {
                write!(out, "the keys of this `{name}` section are dropped: only a plain `[global]` is read")
            }
            DropReason::UnknownKey { nearest: Some(nearest) } => {
                write!(out, "unknown key `{name}` is dropped: did you mean `{nearest}`?")
            }
            DropReason::UnknownKey { nearest: None } => write!(out, "unknown key `{name}` is dropped"),
            DropReason::Overridden { line } => write!(out, "`{name}` is dropped: line {line} sets it again"),
        }
    }
}

impl GceConf {
    /// Reads a file's text. It fails exactly where the provider would refuse to start.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_FILE_BYTES {
            let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Error { message, range: 0..0, line: 1 });
        }
        let sections = gcfg::parse(text)?;
        let mut conf = Self::default();
        let mut latest = HashMap::new();
        for section in &sections {
            if is_global(section) {
                section.entries.iter().try_for_each(|entry| conf.read(entry, &mut latest))?;
            } else if !section.entries.is_empty() {
                conf.dropped.push(Dropped { name: section.name.clone(), reason: DropReason::UnknownSection });
            }
        }
        conf.dropped.sort_by_key(|dropped| dropped.name.range.start);
        Ok(conf)
    }

    /// Whether a file of unknown purpose is meant for GCE. The OpenStack, vSphere and AWS files use the same syntax
    /// and a `[Global]` section too, so this looks for a key that only GCE has, even in a file that does not parse.
    pub fn recognises(text: &str) -> bool {
        let squeezed = |name: &str| name.trim().to_ascii_lowercase().replace(['-', '_'], "");
        let shared = ["project-id", "network-name"];
        let own: Vec<_> = KEYS.iter().filter(|(key, _)| !shared.contains(key)).map(|(key, _)| squeezed(key)).collect();
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let has_section = lines.clone().any(|line| line.starts_with('['));
        has_section && lines.any(|line| line.split('=').next().is_some_and(|key| own.contains(&squeezed(key))))
    }

    /// Whether disks are looked for in every zone of the region, and not in the local zone alone.
    pub fn manages_whole_region(&self) -> bool {
        self.multizone || self.regional
    }

    fn read<'a>(&mut self, entry: &'a Entry, latest: &mut HashMap<&str, &'a Entry>) -> Result<(), Error> {
        let name = &entry.key.text;
        let Some(&(key, kind)) = KEYS.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)) else {
            let reason = DropReason::UnknownKey { nearest: nearest_key(name) };
            self.dropped.push(Dropped { name: entry.key.clone(), reason });
            return Ok(());
        };
        let fault = |message| Error { message, range: entry.key.range.clone(), line: entry.key.line };
        match kind {
            Kind::List => return Ok(()),
            Kind::Boolean => {
                let value = entry.value.as_deref().map_or(Some(true), gcfg::boolean);
                let value =
                    value.ok_or_else(|| fault(format!("`{name}` takes true, yes, on, 1, false, no, off or 0")))?;
                self.set_boolean(key, value);
            }
            Kind::Text => {
                let value = entry.value.as_deref().ok_or_else(|| fault(format!("`{name}` needs `=` and a value")))?;
                self.set_text(key, value);
            }
        }
        if let Some(earlier) = latest.insert(key, entry).filter(|earlier| earlier.value != entry.value) {
            let reason = DropReason::Overridden { line: entry.key.line };
            self.dropped.push(Dropped { name: earlier.key.clone(), reason });
        }
        Ok(())
    }

    fn set_boolean(&mut self, key: &str, value: bool) {
        match key {
            "multizone" => self.multizone = value,
            "regional" => self.regional = value,
            _ => {}
        }
    }

    fn set_text(&mut self, key: &str, value: &str) {
        let field = match key {
            "project-id" => &mut self.project_id,
            "local-zone" => &mut self.local_zone,
            "api-endpoint" => &mut self.api_endpoint,
            "token-url" => &mut self.token_url,
            "token-body" => &mut self.token_body,
            _ => return,
        };
        *field = Some(value.to_owned()).filter(|value| !value.is_empty());
    }
}

fn is_global(section: &Section) -> bool {
    section.name.text.eq_ignore_ascii_case("global") && section.subsection.is_none()
}

fn nearest_key(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    let distance = |key: &str| match name.len() {
        0..=40 => strsim::osa_distance(key, &name),
        _ => usize::MAX,
    };
    let keys = || KEYS.iter().map(|(key, _)| *key);
    let misspelt = keys().min_by_key(|key| distance(key)).filter(|key| distance(key) <= 2);
    misspelt.or_else(|| keys().filter(|key| key.split('-').any(|word| word == name)).min_by_key(|key| key.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dropped(text: &str) -> Vec<String> {
        GceConf::parse(text).unwrap().dropped.iter().map(|item| format!("{}: {item}", item.name.line)).collect()
    }

    #[test]
    fn reads_keys_in_any_case() {
        let text = "[Global]\nMultiZone\nregional = OFF\nProject-ID = p\nlocal-zone =\nnode-tags = a\nnode-tags = b";
        let conf = GceConf::parse(text).unwrap();
        assert!(conf.multizone && !conf.regional && conf.manages_whole_region());
        assert_eq!((conf.project_id.as_deref(), conf.local_zone, conf.dropped), (Some("p"), None, vec![]));
    }

    #[test]
    fn accounts_for_all_that_is_dropped() {
        let text = "[global]\nmultizone = on\nmulti-zone = 1\nzone = z\ncolour = x\nmultizone = no\n\
                    [gce]\nregional\n[global \"x\"]\nregional\n[empty]";
        assert!(!GceConf::parse(text).unwrap().manages_whole_region());
        assert_eq!(
            dropped(text),
            [
                "2: `multizone` is dropped: line 6 sets it again",
                "3: unknown key `multi-zone` is dropped: did you mean `multizone`?",
                "4: unknown key `zone` is dropped: did you mean `local-zone`?",
                "5: unknown key `colour` is dropped",
                "7: the keys of this `gce` section are dropped: only a plain `[global]` is read",
                "9: the keys of this `global` section are dropped: only a plain `[global]` is read",
            ]
        );
    }

    #[test]
    fn refuses_values_of_the_wrong_kind() {
        for line in ["multizone = enabled", "multizone =", "multizone = 'true'", "project-id"] {
            assert_eq!(GceConf::parse(&format!("[global]\n{line}")).err().map(|error| error.line), Some(2), "{line}");
        }
        assert!(GceConf::parse(&"\n".repeat(MAX_FILE_BYTES + 1)).is_err());
    }

    #[test]
    fn tells_its_files_from_those_of_other_clouds() {
        assert!(GceConf::recognises("[global]\nmulti_zone = true"));
        assert!(!GceConf::recognises("[Global]\nauth-url = https://k\nproject-id = 1\nregion = one"));
        assert!(!GceConf::recognises("multizone: true"));
    }
}
