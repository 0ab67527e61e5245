//! The time after a restart, in which the cluster's view of the node catches up.

use std::time::{Duration, Instant};

use kubewright_catalog::Component;
use kubewright_host::kube::Kind;
use kubewright_host::{disk, poll};
use kubewright_model::journal::Change;
use kubewright_model::node::static_pod_name;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Reporter, Result};
use kubewright_render::{POD_COMPONENTS, paths};

use crate::access::reachable_api;
use crate::local;
use crate::node::static_pod::{run_of, running_container};

const LIMIT: Duration = Duration::from_secs(45);
/// A kubelet whose API server has been away can miss the removal of the old mirror Pod. It then makes the new one
/// only at the Pod's next routine sync, a minute or more later, so a longer wait would be for nothing.
const LIMIT_FOR_UNLISTED: Duration = Duration::from_secs(25);

/// Why the cluster does not show a static Pod as its manifest has it.
#[derive(Debug, Clone, Copy)]
enum Lag {
    NotRunning,
    /// It runs, and its mirror Pod is that of an earlier manifest.
    Outdated,
    /// It runs, and has no mirror Pod.
    Unlisted,
    /// It runs, and the API server does not say what it shows.
    Unknown,
}

impl Lag {
    fn limit(self) -> Duration {
        match self {
            Self::NotRunning | Self::Outdated | Self::Unknown => LIMIT,
            Self::Unlisted => LIMIT_FOR_UNLISTED,
        }
    }

    fn warning(self, component: Component) -> String {
        match self {
            Self::NotRunning => {
                format!("{component} is not running yet; the kubelet may be holding it back after its last exit")
            }
            Self::Unknown => format!("{component} runs, but the API server does not answer when asked for its Pod"),
            Self::Outdated | Self::Unlisted => format!(
                "{component} runs, but the kubelet has yet to show its new Pod in the cluster; until it does, \
                 `kubectl` and `drift` on other nodes are out of date"
            ),
        }
    }
}

/// Waits a while until every static Pod runs and the cluster shows it, so that `kubectl` and `drift` agree with the
/// node. A controller manager and a scheduler exit when their API server is away, and the kubelet starts them again.
pub fn await_mirrors(change: &Change, reporter: &dyn Reporter) {
    if change.pods().next().is_some() {
        await_all_mirrors(reporter);
    }
}

pub fn await_all_mirrors(reporter: &dyn Reporter) {
    for (component, lag) in late_after_waiting(reporter).unwrap_or_default() {
        reporter.warn(&lag.warning(component));
    }
}

fn late_after_waiting(reporter: &dyn Reporter) -> Result<Vec<(Component, Lag)>> {
    let (api, name) = (reachable_api(Duration::ZERO)?.with_patience(Duration::ZERO), local::name()?);
    let runtime = local::runtime()?;
    let lag_of = |component: Component| {
        let Some(container) = running_container(&runtime, &name, component) else { return Some(Lag::NotRunning) };
        match api.get(Kind::POD, NAMESPACE, &static_pod_name(component, &name)) {
            Ok(Some(mirror)) if run_of(&container).is_mirrored_by(&mirror) => None,
            Ok(None) => Some(Lag::Unlisted),
            Ok(Some(_)) => Some(Lag::Outdated),
            Err(_) => Some(Lag::Unknown),
        }
    };
    let (start, mut late) = (Instant::now(), Vec::new());
    poll::every(Duration::from_millis(250), LIMIT, || -> Result<_> {
        let present = POD_COMPONENTS.into_iter().filter(|component| disk::exists(paths::manifest(component.name())));
        late = present.filter_map(|component| Some((component, lag_of(component)?))).collect();
        let Some(component) = worth_awaiting(&late, start.elapsed()) else { return Ok(Some(())) };
        reporter.progress(&format!("waiting for the cluster to show {component}"));
        Ok(None)
    })?;
    Ok(late)
}

fn worth_awaiting(late: &[(Component, Lag)], waited: Duration) -> Option<Component> {
    late.iter().find(|(_, lag)| waited < lag.limit()).map(|(component, _)| *component)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_running_pod_with_no_mirror_is_given_up_early() {
        let unlisted = (Component::ControllerManager, Lag::Unlisted);
        assert_eq!(worth_awaiting(&[unlisted], Duration::ZERO), Some(Component::ControllerManager));
        assert_eq!(worth_awaiting(&[unlisted], LIMIT_FOR_UNLISTED), None);
        for lag in [Lag::NotRunning, Lag::Outdated, Lag::Unknown] {
            let late = [unlisted, (Component::Scheduler, lag)];
            assert_eq!(worth_awaiting(&late, LIMIT_FOR_UNLISTED), Some(Component::Scheduler));
        }
    }
}
