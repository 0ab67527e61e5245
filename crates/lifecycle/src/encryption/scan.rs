//! What the data in etcd says about its keys. No value is kept.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use kubewright_catalog::Component;
use kubewright_host::disk;
use kubewright_host::etcd::{Client, KeyValue, Tls};
use kubewright_render::{Disk, PodView};
use serde_json::Value;

use super::resource::resource_of;
use super::{Config, KeysInUse, describe, prefix_of};
use crate::{Context, Result};

/// The keys that each resource is stored with.
pub fn keys_in_use(api_server: &Value, node_disk: &dyn Disk) -> Result<KeysInUse> {
    let mut in_use = KeysInUse::new();
    scan(api_server, node_disk, |resource, pair| {
        in_use.entry(resource).or_default().insert(prefix_of(&pair.value));
    })?;
    Ok(in_use)
}

/// A sentence for each resource and key whose objects `new` cannot decrypt. Those that `old` cannot either are lost
/// already, and do not count.
pub fn unreadable(api_server: &Value, node_disk: &dyn Disk, new: &Config, old: Option<&Config>) -> Result<Vec<String>> {
    let mut counts = BTreeMap::<_, usize>::new();
    scan(api_server, node_disk, |resource, pair| {
        let reads = |config: &Config| config.reads(&resource, &pair.key, &pair.value);
        if !reads(new) && old.is_none_or(reads) {
            *counts.entry((resource, prefix_of(&pair.value))).or_default() += 1;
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

/// Reads all that an API server keeps, reaching etcd as its Pod does. It needs no running API server.
fn scan(api_server: &Value, node_disk: &dyn Disk, mut visit: impl FnMut(String, &KeyValue)) -> Result<()> {
    let doing = "cannot ask etcd which encryption keys its data uses";
    let view = PodView::new(Component::ApiServer, api_server);
    let file = |flag| disk::read(view.look(node_disk, view.flag(flag)?).host_path()?).ok();
    let tls = Tls {
        authority: file("etcd-cafile").unwrap_or_default(),
        identity: file("etcd-certfile").zip(file("etcd-keyfile")),
    };
    let prefix = format!("/{}/", view.flag("etcd-prefix").unwrap_or("registry").trim_matches('/'));
    let overrides = view.flag("etcd-servers-overrides").unwrap_or_default().split(',');
    let clusters = overrides
        .filter_map(|entry| Some(entry.split_once('#')?.1))
        .chain([view.flag("etcd-servers").context(doing)?]);

    for urls in clusters {
        let mut outcome = Ok(None::<()>);
        for url in urls.split([',', ';']) {
            outcome = Client::new(url, &tls).and_then(|client| {
                client.range(&prefix, |pair| {
                    visit(
                        resource_of(&String::from_utf8_lossy(pair.key.get(prefix.len()..).unwrap_or_default())),
                        &pair,
                    );
                    ControlFlow::Continue(())
                })
            });
            if outcome.is_ok() {
                break;
            }
        }
        outcome.context(doing)?;
    }
    Ok(())
}
