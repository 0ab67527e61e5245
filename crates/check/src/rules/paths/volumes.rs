//! The `extraVolumes` that the user wrote, with their places.

use kubewright_catalog::Component;
use kubewright_config::{ClusterConfiguration, Doc, HostPathMount};
use kubewright_finding::{Edit, Span};
use kubewright_render::{Mount, paths};
use kubewright_yaml::edit;
use serde_json::Value;

use crate::{StaticPod, Subject};

/// One entry of `extraVolumes`.
pub(super) struct UserVolume<'s> {
    pub pod: &'s StaticPod,
    pub volume: &'s HostPathMount,
    /// The entries that follow it in its list.
    later: &'s [HostPathMount],
    cluster: &'s Doc<ClusterConfiguration>,
    place: String,
}

pub(super) fn volumes_field(component: Component) -> Option<&'static str> {
    match component {
        Component::ApiServer => Some("apiServer.extraVolumes"),
        Component::ControllerManager => Some("controllerManager.extraVolumes"),
        Component::Scheduler => Some("scheduler.extraVolumes"),
        _ => None,
    }
}

/// Every entry, in written order.
pub(super) fn user_volumes<'s>(subject: &'s Subject<'_>) -> Vec<UserVolume<'s>> {
    let Some(cluster) = &subject.documents.cluster else { return Vec::new() };
    let mut all = Vec::new();
    for pod in subject.static_pods() {
        let Some(field) = volumes_field(pod.component) else { continue };
        let list = match pod.component {
            Component::ApiServer => &cluster.api_server.component.extra_volumes,
            Component::ControllerManager => &cluster.controller_manager.extra_volumes,
            _ => &cluster.scheduler.extra_volumes,
        };
        all.extend(list.iter().enumerate().map(|(index, volume)| UserVolume {
            pod,
            volume,
            later: list.get(index + 1..).unwrap_or_default(),
            cluster,
            place: format!("{field}[{index}]"),
        }));
    }
    all
}

impl<'s> UserVolume<'s> {
    /// Where a key's value is written, or else the entry.
    pub fn span(&self, key: &str) -> Span {
        self.cluster.span(format!("{}.{key}", self.place))
    }

    /// Whether a key holds no placeholder and has the right type.
    pub fn is_known(&self, key: &str) -> bool {
        !self.cluster.is_unknown(format!("{}.{key}", self.place))
    }

    /// The edit that gives a written key another value.
    pub fn set(&self, key: &str, value: impl Into<Value>) -> Option<Edit> {
        edit::replace_scalar(self.cluster.written.at(format!("{}.{key}", self.place))?, &value.into())
    }

    /// Its mount in the final Pod, unless a later entry or a patch has put another in its place.
    pub fn mount(&self) -> Option<&'s Mount> {
        let source = Some(paths::join("/", &self.volume.host_path));
        let mut mounts = self.pod.view.mounts.iter().filter(|_| self.later.iter().all(|v| v.name != self.volume.name));
        mounts.find(|mount| mount.name == self.volume.name && mount.host_path == source)
    }
}
