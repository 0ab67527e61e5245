//! What the data in etcd says about its keys. No value is kept.

use std::collections::BTreeMap;

use serde_json::Value;

use super::resource::resource_of;
use super::{Config, KeysInUse, describe, prefix_of};
use crate::Result;

/// Takes an object's key after the API server's prefix, its whole key, and its value.
pub type Visitor<'a> = dyn FnMut(&str, &[u8], &[u8]) + 'a;

/// What etcd holds.
pub trait Data {
    /// Shows `visit` every object that the API server of this Pod keeps.
    fn scan(&self, api_server: &Value, visit: &mut Visitor<'_>) -> Result<()>;
}

/// The keys that each resource is stored with.
pub fn keys_in_use(api_server: &Value, data: &dyn Data) -> Result<KeysInUse> {
    let mut in_use = KeysInUse::new();
    data.scan(api_server, &mut |name, _, value| {
        in_use.entry(resource_of(name)).or_default().insert(prefix_of(value));
    })?;
    Ok(in_use)
}

/// A sentence for each resource and key whose objects `new` cannot decrypt. Those that `old` cannot either are lost
/// already, and do not count.
pub fn unreadable(api_server: &Value, data: &dyn Data, new: &Config, old: Option<&Config>) -> Result<Vec<String>> {
    let mut counts = BTreeMap::<_, usize>::new();
    data.scan(api_server, &mut |name, key, value| {
        let resource = resource_of(name);
        let reads = |config: &Config| config.reads(&resource, key, value);
        if !reads(new) && old.is_none_or(reads) {
            *counts.entry((resource, prefix_of(value))).or_default() += 1;
        }
    })?;
    let sentence = |((resource, prefix), count): ((String, String), usize)| {
        let (resource, key) = (resource.escape_debug(), describe(&prefix));
        format!(
            "{resource} in etcd are stored with {key}, and the new encryption config cannot read {count} of them; \
             keep that key, with its secret, until all of them are rewritten with another"
        )
    };
    Ok(counts.into_iter().map(sentence).collect())
}
