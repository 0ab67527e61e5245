//! What each process is told about its cloud.

use kubewright_catalog::{CloudProvider, Component};
use kubewright_render::{Sight, paths};

use crate::{FlagSet, Subject, UserFlag};

pub(super) const PROVIDER: &str = "cloud-provider";
pub(super) const CONFIG: &str = "cloud-config";
pub(super) const EXTERNAL: &str = "external";

/// The user's flag, unless it is empty or the release lacks it, which other rules report.
pub(super) fn live_flag<'s, 'a>(subject: &Subject<'_>, set: &'s FlagSet<'a>, name: &str) -> Option<&'s UserFlag<'a>> {
    set.get(name).filter(|flag| !flag.value.is_empty() && subject.release.flag(set.component, name).is_some())
}

/// The provider that `flag` names, if the release still holds its code.
pub(super) fn built_in(subject: &Subject<'_>, flag: &UserFlag<'_>) -> Option<CloudProvider> {
    CloudProvider::named(flag.value).filter(|provider| subject.release.minor() < provider.removed)
}

/// The user's flags for a component of the control plane.
pub(super) fn flags_of<'s, 'a>(subject: &'s Subject<'a>, component: Component) -> Option<&'s FlagSet<'a>> {
    subject.flag_sets().iter().find(|set| set.component == component)
}

/// Where the API server is given the admission plugin that labels cloud disks with their zones.
pub(super) fn volume_labeller<'s, 'a>(set: &'s FlagSet<'a>) -> Option<&'s UserFlag<'a>> {
    let enables = |flag: &&UserFlag<'_>| flag.items().any(|plugin| plugin == "PersistentVolumeLabel");
    set.each("enable-admission-plugins").find(enables)
}

/// What a process is told about a feature gate. A kubelet's flag beats its configuration.
pub(super) fn gate_setting(subject: &Subject<'_>, set: &FlagSet<'_>, gate: &str) -> Option<bool> {
    let values = set.in_force("feature-gates").into_iter().map(|flag| flag.value);
    let kubelet = subject.documents.kubelet.as_ref().filter(|_| set.component == Component::Kubelet);
    kubewright_catalog::gate_setting(values, gate).or_else(|| kubelet?.value["featureGates"][gate].as_bool())
}

/// Where the file that `flag` names is on the node.
pub(super) fn host_path(subject: &Subject<'_>, flag: &UserFlag<'_>) -> String {
    let sight = subject.view_of(flag.component).map(|view| view.look(subject.disk(), flag.value));
    sight.as_ref().and_then(Sight::host_path).map_or_else(|| paths::join("/", flag.value), String::from)
}
