//! Which settings and files a plan lists as changing.

use kubewright_config::Kind;
use kubewright_render::Renderer;
use serde_json::json;

use super::{FileEffect, Planner, SettingChange, ValueChange};
use crate::observed::kubelet_settings;
use crate::settings::{Difference, Settings, compare, differences};

impl Planner<'_> {
    pub(super) fn list_settings(&mut self) {
        let target = self.target;
        for (old, new, this_node_only) in
            [(&target.stored, &target.shared, false), (&target.expected, &target.node, true)]
        {
            for (kind, changes) in document_changes(old, new) {
                // A worker follows no ClusterConfiguration, and only an upgrade's first node stores the version.
                let is_relevant = kind == Kind::Kubelet
                    || (target.node.node.is_control_plane && (kind == Kind::Cluster || !this_node_only));
                for difference in changes.iter().filter(|_| is_relevant) {
                    self.list(kind, difference, this_node_only);
                }
            }
        }
        if !target.reaches_cluster
            && target.node.node.is_control_plane
            && target.stored.kube_proxy_config() != target.node.kube_proxy_config()
            && self.request.documents.kube_proxy.is_some()
        {
            self.plan.warnings.push(
                "kube-proxy has one config for all nodes, so a change for this node leaves it as it is".to_owned(),
            );
        }
    }

    /// A change of the cluster's config is not listed again as the node's.
    fn list(&mut self, kind: Kind, difference: &Difference, this_node_only: bool) {
        let (document, change) = (kind.name(), ValueChange::from(difference));
        let is_same = |known: &SettingChange| known.document == document && known.change.setting == change.setting;
        if !self.plan.settings.iter().any(is_same) {
            let returns_to_default = self.is_left_out(kind, difference);
            self.plan.settings.push(SettingChange { document, change, returns_to_default, this_node_only });
        }
    }

    fn is_left_out(&self, kind: Kind, difference: &Difference) -> bool {
        let Some(written) = self.request.documents.written(kind) else { return false };
        let is_written = crate::settings::settings(&written.to_json()).contains_key(&difference.setting);
        !is_written && difference.from.is_some() && !difference.setting.is_under("kubernetesVersion")
    }

    /// Notes a file's changes, and warns of each value in it that none of `origins` gave it.
    pub(super) fn rewrites(&mut self, path: &str, changes: &[Difference], origins: &[Settings]) {
        self.plan.files.push(FileEffect::new(path, "is rewritten", changes));
        for edit in changes
            .iter()
            .filter(|change| origins.iter().all(|origin| origin.get(&change.setting) != change.from.as_ref()))
        {
            self.plan.warnings.push(format!(
                "a hand edit of {path} will be lost ({edit}); to keep it, put it in the config or in a patch"
            ));
        }
    }
}

fn document_changes(old: &Renderer<'_>, new: &Renderer<'_>) -> [(Kind, Vec<Difference>); 3] {
    let kubelet = |renderer: &Renderer<'_>| kubelet_settings(&renderer.kubelet_config());
    // A new release adds empty fields, which are no change of anybody's.
    let proxy = |renderer: &Renderer<'_>| Renderer { release: new.release, ..renderer.clone() }.kube_proxy_config();
    [
        (Kind::Cluster, compare(&json!(old.cluster.value), &json!(new.cluster.value))),
        (Kind::Kubelet, differences(&kubelet(old), &kubelet(new))),
        (Kind::KubeProxy, compare(&proxy(old), &proxy(new))),
    ]
}
