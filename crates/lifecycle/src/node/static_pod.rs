//! A static Pod as the container runtime has it, and how that relates to its files and its mirror Pod.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use kubewright_catalog::Component;
use kubewright_host::cri::{self, Container, Runtime};
use serde_json::Value;

use crate::stored::NAMESPACE;

/// The name that the kubelet gives the Pod and its mirror.
pub(crate) fn name(component: Component, node: &str) -> String {
    format!("{component}-{node}")
}

/// Every container of the Pod, running or not, newest first.
pub(crate) fn containers(runtime: &Runtime, node: &str, component: Component) -> cri::Result<Vec<Container>> {
    runtime.containers(&[(cri::POD_NAME, &name(component, node)), (cri::POD_NAMESPACE, NAMESPACE)])
}

/// The component's own container, if it runs.
pub(crate) fn running_container(runtime: &Runtime, node: &str, component: Component) -> Option<Container> {
    let mut all = containers(runtime, node, component).ok()?.into_iter();
    all.find(|container| container.name == component.name() && container.state == cri::State::Running)
}

/// Whether a mirror Pod is that of this container. The kubelet replaces it some seconds after the Pod itself.
pub(crate) fn is_mirror_current(mirror: &Value, container: &Container) -> bool {
    container.labels.get(cri::POD_UID).map(String::as_str)
        == mirror["metadata"]["annotations"]["kubernetes.io/config.hash"].as_str()
}

/// Whether a file was written after a container started.
pub(crate) fn is_newer(path: &str, container: &Container) -> bool {
    container.started.is_some_and(|started| changed_since(path, started))
}

/// Whether a file, or the link that leads to it, was written after this moment.
pub(crate) fn changed_since(path: &str, moment: SystemTime) -> bool {
    change_time(path).is_some_and(|changed| changed > moment)
}

/// When a file, or the link that leads to it, was last written. A copy can keep its old mtime, but not its ctime.
pub(crate) fn change_time(path: &str) -> Option<SystemTime> {
    let ctime = |file: std::fs::Metadata| {
        let since = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(since)
    };
    let links = std::path::Path::new(path).ancestors().filter_map(|part| part.symlink_metadata().ok());
    links.filter(std::fs::Metadata::is_symlink).chain([std::fs::metadata(path).ok()?]).filter_map(ctime).max()
}
