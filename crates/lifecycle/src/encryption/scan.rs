//! Which keys the data in etcd was written with. Only the start of each value is looked at, and none is kept.

use std::ops::ControlFlow;

use kubewright_catalog::Component;
use kubewright_host::disk;
use kubewright_host::etcd::{Client, Tls};
use kubewright_render::{Disk, PodView};
use serde_json::Value;

use super::{KeysInUse, prefix_of};
use crate::{Context, Result};

/// Reads all that an API server keeps, reaching etcd as its Pod does. It needs no running API server.
pub fn scan(api_server: &Value, node_disk: &dyn Disk) -> Result<KeysInUse> {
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

    let mut in_use = KeysInUse::new();
    for urls in clusters {
        let mut outcome = Ok(None::<()>);
        for url in urls.split([',', ';']) {
            outcome = Client::new(url, &tls).and_then(|client| {
                client.range(&prefix, |pair| {
                    let name = String::from_utf8_lossy(pair.key.get(prefix.len()..).unwrap_or_default());
                    let folder = name.split('/').next().unwrap_or_default();
                    in_use.entry(folder.to_owned()).or_default().insert(prefix_of(&pair.value));
                    ControlFlow::Continue(())
                })
            });
            if outcome.is_ok() {
                break;
            }
        }
        outcome.context(doing)?;
    }
    Ok(in_use)
}
