//! An operator's connections to hosts in memory.

use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kubewright_config::inventory::{Host, Role};
use kubewright_fleet::wire::Envelope;
use kubewright_fleet::{Connect, Listener, Operator, Session};
use kubewright_model::Silent;
use kubewright_planner::cluster::{HostFacts, HostState, Member, Request};
use kubewright_planner::procedure::Fault;
use serde_json::Value;

pub(crate) trait Hosts: Send + 'static {
    /// An error is an answer that never came.
    fn answer(&mut self, host: &str, request: Request) -> anyhow::Result<Value>;
}

struct Wire<H>(Arc<Mutex<H>>);

/// Runs a command on `hosts`, which are `node1` and so on, with the control planes first.
pub(crate) fn operate<H: Hosts + Clone, T>(
    hosts: &mut H,
    [control_planes, all]: [usize; 2],
    command: impl FnOnce(&mut Operator<'_>) -> T,
) -> T {
    let role = |number| if number <= control_planes { Role::ControlPlane } else { Role::Worker };
    let listed = (1..=all).map(|number| Host { name: format!("node{number}"), role: role(number), ..Host::default() });
    let wire = Wire(Arc::new(Mutex::new(hosts.clone())));
    let end = command(&mut Operator::new(listed.collect(), &wire, &|| false, &Silent));
    hosts.clone_from(&wire.hosts());
    end
}

pub(crate) fn member_facts(name: &str, role: Role) -> HostFacts {
    let member = Member { name: name.to_owned(), role, authorities: vec!["the cluster's".to_owned()], version: None };
    HostFacts { identity: name.to_owned(), state: HostState::Member(member), ..HostFacts::default() }
}

impl<H> Wire<H> {
    fn hosts(&self) -> MutexGuard<'_, H> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<H: Hosts> Connect for Wire<H> {
    fn connect(&self, _: &Host) -> kubewright_model::Result<Box<dyn Session>> {
        Ok(Box::new(Self(Arc::clone(&self.0))))
    }
}

impl<H: Hosts> Session for Wire<H> {
    fn call(&mut self, envelope: &Envelope, _: Option<File>, _: Listener<'_>) -> Result<Value, Fault> {
        self.hosts().answer(&envelope.host, envelope.request.clone()).map_err(|error| Fault::Lost(format!("{error:#}")))
    }

    fn is_open(&mut self) -> bool {
        true
    }

    fn lacking(&self) -> Option<String> {
        None
    }
}
