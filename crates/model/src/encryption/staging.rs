//! The config that comes between two others, on a cluster with several API servers.

use serde_json::{Value, json};

use super::PLAIN;
use crate::json::list;

/// An EncryptionConfiguration that writes as `old` does, and reads all that either reads. A null `old` encrypts nothing.
pub fn reading_both(old: &Value, new: &Value) -> Value {
    let mut names: Vec<_> = [old, new].into_iter().flat_map(rules).map(|(name, _)| name).collect();
    // The API server refuses a name that an earlier wildcard covers.
    names.sort_by_key(|name| (name.matches('*').count(), *name));
    names.dedup();
    let rule = |name: &str| {
        let mut all: Vec<Value> = Vec::new();
        for provider in providers(old, name).into_iter().chain(providers(new, name)) {
            // It refuses a KMS plugin's name in two places too.
            let is_same = |other: &Value| {
                *other == provider || provider["kms"].is_object() && other["kms"]["name"] == provider["kms"]["name"]
            };
            all.extend((!all.iter().any(is_same)).then(|| provider.clone()));
        }
        all
    };
    let mut merged: Vec<(Vec<&str>, Vec<Value>)> = Vec::new();
    for (name, providers) in names.into_iter().map(|name| (name, rule(name))) {
        match merged.last_mut().filter(|(_, same)| *same == providers && !name.contains('*')) {
            Some((resources, _)) => resources.push(name),
            None => merged.push((vec![name], providers)),
        }
    }
    let rules =
        merged.into_iter().map(|(resources, providers)| json!({"resources": resources, "providers": providers}));
    json!({"apiVersion": new["apiVersion"], "kind": new["kind"], "resources": Vec::from_iter(rules)})
}

fn rules(config: &Value) -> impl Iterator<Item = (&str, &[Value])> {
    list(&config["resources"]).iter().flat_map(|rule| {
        list(&rule["resources"]).iter().filter_map(|name| Some((name.as_str()?, list(&rule["providers"]))))
    })
}

fn providers(config: &Value, resource: &str) -> Vec<Value> {
    let group = format!("*.{}", resource.split_once('.').map_or("", |(_, group)| group));
    let covering = rules(config).map(|(name, _)| name).find(|name| [resource, &group, "*.*"].contains(name));
    let own = rules(config).filter(|(name, _)| Some(*name) == covering).flat_map(|(_, providers)| providers);
    own.cloned().chain(covering.is_none().then(|| json!({PLAIN: {}}))).collect()
}

#[cfg(test)]
mod tests {
    use super::super::Keys;
    use super::*;

    #[test]
    fn it_writes_nothing_new_and_reads_everything() {
        let config = |resources: &[&str], keys: &[&str]| {
            let keys = Vec::from_iter(keys.iter().map(|name| json!({"name": name, "secret": name})));
            json!({"resources": [{"resources": resources, "providers": [{"aescbc": {"keys": keys}}]}]})
        };
        let keys = |config: &Value| Keys::parse(config.to_string().as_bytes());
        for (old, new) in [
            (Value::Null, config(&["secrets"], &["new"])),
            (config(&["secrets"], &["old"]), config(&["secrets", "configmaps"], &["new", "old"])),
            (config(&["secrets"], &["old"]), config(&["*.*"], &["new", "old"])),
            (config(&["*.apps", "secrets"], &["old"]), config(&["deployments.apps"], &["new", "old"])),
        ] {
            let both = reading_both(&old, &new);
            assert!(keys(&both).unreadable_by(&keys(&old)).is_empty(), "{both}");
            assert!([&old, &new].iter().all(|side| keys(side).lacking_in(&keys(&both)).is_empty()), "{both}");
            assert_eq!(reading_both(&both, &new), both);
        }
    }
}
