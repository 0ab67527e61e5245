//! The time after a restart, in which the cluster's view of the node catches up.

use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_host::cri::Runtime;
use kubewright_host::kube::Kind;
use kubewright_host::{disk, poll};
use kubewright_render::{POD_COMPONENTS, paths};

use crate::journal::Change;
use crate::observed::{is_mirror_current, reachable_api, running_container};
use crate::stored::{LocalNode, NAMESPACE};
use crate::{Context, Reporter, Result};

const LIMIT: Duration = Duration::from_secs(45);

/// Waits a while until every static Pod runs and the cluster shows it, so that `kubectl` and `drift` agree with the
/// node. A controller manager and a scheduler exit when their API server is away, and the kubelet starts them again.
pub fn await_mirrors(change: &Change, reporter: &dyn Reporter) {
    if change.pods().next().is_some()
        && let Ok(Some(late)) = first_late(reporter)
    {
        reporter.warn(&format!(
            "the cluster does not show {late} running yet; the kubelet may be holding it back after its last exit"
        ));
    }
}

fn first_late(reporter: &dyn Reporter) -> Result<Option<Component>> {
    let (api, name) = (reachable_api(Duration::ZERO)?.with_patience(Duration::ZERO), LocalNode::name()?);
    let runtime = Runtime::new(&LocalNode::cri_socket()?).context("cannot use the container runtime")?;
    let is_shown = |component: Component| {
        let mirror = api.get(Kind::POD, NAMESPACE, &format!("{component}-{name}")).ok().flatten();
        let both = mirror.zip(running_container(&runtime, &name, component));
        !disk::exists(paths::manifest(component.name()))
            || both.is_some_and(|(mirror, container)| is_mirror_current(&mirror, &container))
    };
    let mut late = None;
    poll::every(Duration::from_millis(250), LIMIT, || -> Result<_> {
        late = POD_COMPONENTS.into_iter().find(|component| !is_shown(*component));
        late.iter().for_each(|component| reporter.progress(&format!("waiting for the cluster to show {component}")));
        Ok(late.is_none().then_some(()))
    })?;
    Ok(late)
}
