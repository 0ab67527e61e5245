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

/// Whether a file was written after a container started. A copy can keep its old mtime, but not its ctime.
pub(crate) fn is_newer(path: &str, container: &Container) -> bool {
    let changed = std::fs::metadata(path).ok().and_then(|file| {
        SystemTime::UNIX_EPOCH
            .checked_add(Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?))
    });
    changed.zip(container.started).is_some_and(|(changed, started)| changed > started)
}
