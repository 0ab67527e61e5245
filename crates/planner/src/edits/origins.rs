//! What a node's files may have been written from.
//!
//! kubewright keeps the rendering of each file that it writes. Stock kubeadm keeps none, so for its files the origin
//! is worked out: the stored config, or one of those before it that the node has yet to follow.

use kubewright_catalog::Component;
use kubewright_model::Result;
use kubewright_model::component::{path_of, render, settings_of};
use kubewright_model::observed::{Observed, as_installed, minor_step, running_version};
use kubewright_model::settings::differences;
use kubewright_model::state::NodeRecord;
use kubewright_model::stored::ConfigMapKey;
use kubewright_render::Renderer;
use serde_json::Value;

/// This node under each config that its files may follow, at the version that it runs.
#[derive(Clone)]
pub struct Origins<'a> {
    pub stored: Renderer<'a>,
    /// With the stored document that each differs in, oldest first.
    pub former: Vec<(ConfigMapKey, Renderer<'a>)>,
}

impl<'a> Origins<'a> {
    /// Those of this node, if `record` is its record.
    pub fn new(seen: &'a Observed, record: &NodeRecord) -> Result<Self> {
        let shared = seen.shared();
        let as_it_runs = |shared: &Renderer<'a>| -> Result<_> {
            let node = record.overlay(shared)?;
            let node = running_version(&seen.local.manifests).map_or(node.clone(), |version| node.at_version(&version));
            Ok(as_installed(&node, &node, &seen.local.manifests, false))
        };
        let mut former = Vec::new();
        for history in seen.histories() {
            for config in history.configs_since(seen.registered(), &shared) {
                former.push((history.place, as_it_runs(&config)?));
            }
        }
        Ok(Self { stored: as_it_runs(&shared)?, former })
    }

    /// Each of them, the stored config last.
    pub fn all(&self) -> impl Iterator<Item = &Renderer<'a>> {
        self.former.iter().map(|(_, config)| config).chain([&self.stored])
    }
}

/// The renderings that a component's file may have been written from, the likeliest first.
pub fn of_file(seen: &Observed, origins: &Origins<'_>, component: Component, as_kubeadm: bool) -> Vec<Value> {
    let (found, history) = (seen.local.file(component), seen.history_of(component));
    let kept = seen.rendered.files.get(component.name());
    // One of another release was replaced by somebody else's upgrade.
    let kept = kept.filter(|kept| minor_step(kept, found) == 0).cloned();
    let former = origins.former.iter().filter(|(place, _)| *place == history.place && kept.is_none());
    let configs = former.map(|(_, config)| config).chain([&origins.stored]);
    let mut all: Vec<_> = kept.iter().cloned().chain(configs.filter_map(|it| render(it, component).ok())).collect();
    let settings = settings_of(component, found);
    all.sort_by_cached_key(|origin| differences(&settings_of(component, origin), &settings).len());

    // kubeadm's way to change a cluster is to edit the stored config, and then to have the nodes follow. What was
    // changed is not known, so all that the config gives counts as new.
    if kept.is_none()
        && let Some(editor) = editor_since_written(seen, component)
        && let Ok(defaults) = render(&with_defaults(&origins.stored), component)
    {
        // kubeadm's own upgrade stores the config after it has written the manifests, which says nothing about them.
        all.insert(if editor == "kubeadm" && !as_kubeadm { all.len() } else { 0 }, defaults);
    }
    all
}

fn editor_since_written(seen: &Observed, component: Component) -> Option<&str> {
    let (editor, time) = seen.history_of(component).unrecorded_edit.as_ref()?;
    let written = jiff::Timestamp::try_from(seen.disk().status(&path_of(component)).ok()??.modified).ok()?;
    (time.as_second() > written.as_second()).then_some(editor)
}

fn with_defaults<'a>(node: &Renderer<'a>) -> Renderer<'a> {
    let mut node = Renderer { kubelet: None, ..node.clone() };
    let cluster = &mut node.cluster.value;
    cluster.api_server.component = Default::default();
    (cluster.controller_manager, cluster.scheduler) = Default::default();
    if let Some(etcd) = &mut cluster.etcd.local {
        (etcd.extra_args, etcd.extra_envs) = Default::default();
    }
    node
}
