//! Reads all that an API server keeps, reaching etcd as its Pod does. It needs no running API server.

use std::ops::ControlFlow;

use kubewright_catalog::Component;
use kubewright_host::disk;
use kubewright_host::etcd::{Client, Tls};
use kubewright_model::encryption::{Data, Visitor};
use kubewright_model::{Context, Result};
use kubewright_render::PodView;
use serde_json::Value;

use crate::disk::ThisDisk;

/// The data of the etcd that a Pod of this node names.
pub struct EtcdData;

impl Data for EtcdData {
    fn scan(&self, api_server: &Value, visit: &mut Visitor<'_>) -> Result<()> {
        let doing = "cannot ask etcd which encryption keys its data uses";
        let view = PodView::new(Component::ApiServer, api_server);
        let file = |flag| disk::read(view.look(&ThisDisk, view.flag(flag)?).host_path()?).ok();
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
                            &String::from_utf8_lossy(pair.key.get(prefix.len()..).unwrap_or_default()),
                            &pair.key,
                            &pair.value,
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
}
