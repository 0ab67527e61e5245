//! A static Pod as the container runtime has it, and how that relates to its files and its mirror Pod.

use kubewright_catalog::Component;
use kubewright_host::cri::{self, Container, Runtime};
use kubewright_model::node::static_pod_name;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::run::Run;

use crate::disk::ThisDisk;

/// Every container of the Pod, running or not, newest first.
pub fn containers(runtime: &Runtime, node: &str, component: Component) -> cri::Result<Vec<Container>> {
    runtime.containers(&[(cri::POD_NAME, &static_pod_name(component, node)), (cri::POD_NAMESPACE, NAMESPACE)])
}

/// The component's own container, if it runs.
pub fn running_container(runtime: &Runtime, node: &str, component: Component) -> Option<Container> {
    let mut all = containers(runtime, node, component).ok()?.into_iter();
    all.find(|container| container.name == component.name() && container.state == cri::State::Running)
}

/// The container, as the model knows it.
pub fn run_of(container: &Container) -> Run {
    Run { started: container.started, pod_uid: container.labels.get(cri::POD_UID).cloned(), words: Vec::new() }
}

/// Whether a file was written after a container started.
pub fn is_newer(path: &str, container: &Container) -> bool {
    run_of(container).predates(&ThisDisk, path)
}
