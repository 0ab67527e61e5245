//! Which settings and files a plan lists as changing.

use kubewright_config::Kind;
use kubewright_model::settings::{Difference, compare, differences, kubelet_settings};
use kubewright_render::Renderer;
use serde_json::json;

use super::{Planner, SettingChange, ValueChange};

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
            && self.documents.kube_proxy.is_some()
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
        let Some(written) = self.documents.written(kind) else { return false };
        let is_written = kubewright_model::settings::settings(&written.to_json()).contains_key(&difference.setting);
        !is_written && difference.from.is_some() && !difference.setting.is_under("kubernetesVersion")
    }

    /// A change on one node is a step on the way, so it is told and not refused.
    pub(super) fn compare_referenced_files(&mut self) {
        let seen = self.seen;
        for name in seen.mirrors.keys().filter(|name| **name != seen.node.name) {
            let theirs = seen.record(name).files;
            let differs = |(path, own): &(&String, &String)| theirs.get(*path).is_some_and(|digest| digest != *own);
            let paths: Vec<_> = self.plan.referenced.iter().filter(differs).map(|(path, _)| path.as_str()).collect();
            self.plan.disagreeing.extend(
                (!paths.is_empty()).then(|| format!("{name} runs on other content of {}", paths.join(" and "))),
            );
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
