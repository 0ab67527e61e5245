//! The controller manager's election. It calls itself healthy long before its controllers start.

use std::time::Duration;

use kubewright_catalog::{Component, boolean};
use kubewright_host::cri::Container;
use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll::Deadline;
use kubewright_host::system;
use kubewright_model::json::text;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::settings::pod_flag;
use serde_json::Value;

use crate::access::reachable_api;
use crate::node::watch::Probe;

const LEASE: &str = Component::ControllerManager.name();
const HOLDER: &str = "/spec/holderIdentity";
/// Longer than the default lease, for an election that [`release`] could not shorten.
const ELECTION: Duration = Duration::from_secs(25);
/// For a manager that does not say when they have.
const CONTROLLERS_START: Duration = Duration::from_secs(4);

/// Gives up the lease of this node's controller manager, which must have stopped. It does not do so itself, and no
/// controller would run until the lease ran out. Failing only costs that time.
pub(super) fn release(node: &str) {
    let release = |lease: &mut Value| {
        if is_held_by(lease, node) {
            lease["spec"]["holderIdentity"] = "".into();
        }
    };
    // Host names can repeat, but those that are also node names cannot.
    if let Some(api) = quick_api().filter(|_| system::hostname() == node) {
        let _ = api.update(Kind::LEASE, NAMESPACE, LEASE, release);
    }
}

/// Sees that a new controller manager loses the election, or survives winning it.
pub(super) struct Trial {
    api: Option<Api>,
    probe: Option<Probe>,
    election: Deadline,
    /// The container that has won, and when it will have proved itself.
    leader: Option<(String, Deadline)>,
}

impl Trial {
    pub fn new(pod: &Value) -> kubewright_model::Result<Self> {
        let elects = pod_flag(pod, "leader-elect").and_then(boolean) != Some(false)
            && pod_flag(pod, "leader-elect-resource-name").is_none();
        let probe = Probe::of_pod(Component::ControllerManager, pod)?;
        Ok(Self { api: quick_api().filter(|_| elects), probe, election: Deadline::after(ELECTION), leader: None })
    }

    /// Asks once. The error says what is missing.
    pub fn ask(&mut self, running: Option<Container>) -> Result<(), String> {
        let container = running.ok_or("it has exited")?;
        if let Some((_, proof)) = self.leader.as_mut().filter(|(id, _)| *id == container.id) {
            if self.probe.take_if(|probe| probe.has_controllers().is_ok()).is_some() {
                *proof = Deadline::after(Probe::CONTROLLERS_SETTLE);
            }
            return if proof.has_passed() { Ok(()) } else { Err("its controllers are starting".to_owned()) };
        }
        let lease = self.api.as_ref().and_then(|api| api.get(Kind::LEASE, NAMESPACE, LEASE).ok().flatten());
        if let Some(lease) = lease.filter(|_| !self.election.has_passed()) {
            let acquired =
                text(&lease, "/spec/acquireTime").parse::<jiff::Timestamp>().ok().map(std::time::SystemTime::from);
            match (text(&lease, HOLDER).is_empty(), is_held_by(&lease, &system::hostname())) {
                (false, false) => return Ok(()),
                (false, true) if acquired >= Some(container.created) => {}
                _ => return Err("it has not been elected yet".to_owned()),
            }
        }
        self.leader = Some((container.id, Deadline::after(CONTROLLERS_START)));
        Err("its controllers are starting".to_owned())
    }
}

fn is_held_by(lease: &Value, hostname: &str) -> bool {
    text(lease, HOLDER).rsplit_once('_').is_some_and(|(host, _)| host.eq_ignore_ascii_case(hostname))
}

fn quick_api() -> Option<Api> {
    Some(reachable_api(Duration::ZERO).ok()?.without_retries(Duration::from_secs(5)))
}
