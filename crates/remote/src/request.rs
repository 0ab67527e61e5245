//! One request, from its line to its answer.

use std::io::Read;
use std::time::Duration;

use kubewright_agent::upkeep;
use kubewright_agent::{access, apply, lease, rollout};
use kubewright_fleet::wire::{Envelope, Event};
use kubewright_host::disk::Lock;
use kubewright_host::poll;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::cluster::Request;
use serde::Serialize;
use serde_json::{Value, json};

use crate::events::Events;
use crate::session::next_request;
use crate::{admin, arrival, health, logs, member, setup, survey};
use crate::{recovery, rotating};

const TURN: &str = "/run/kubewright-step.lock";
const LONGEST_STEP: Duration = Duration::from_mins(30);

/// Answers the request on standard input. Every event goes to `output`.
pub fn answer(output: &dyn Reporter) -> Result<()> {
    let mut input = std::io::stdin().lock();
    let (_, Envelope { host, detour, request, .. }) = next_request(&mut input)?.context("there is no request")?;
    let events = Events::new(output);
    lease::work_for_operator();
    detour.iter().for_each(|server| access::use_detour(server));
    let turn = request.takes_turn().then(|| take_turn(&events)).transpose();
    let answer = turn.and_then(|_turn| perform(&host, request, &mut input, &events));
    events.send(&answer.map_or_else(|error| Event::Failed(error.with_details()), Event::Done));
    Ok(())
}

/// Waits for what an earlier operator has started here, and for a command that somebody runs on the node itself.
fn take_turn(reporter: &dyn Reporter) -> Result<Lock> {
    let turn = poll::until(LONGEST_STEP, || {
        let turn = Lock::try_take(TURN)?.filter(|_| apply::lock().is_ok());
        if turn.is_none() {
            reporter.progress("waiting for the end of a step that was started earlier");
        }
        Ok::<_, Error>(turn)
    });
    turn?.context("another kubewright is still changing this node")
}

fn perform(host: &str, request: Request, payload: &mut dyn Read, events: &Events<'_>) -> Result<Value> {
    let as_node = || member::require_name(host);
    match request {
        Request::Lock => Err(Error::new("only a connection can hold the lock")),
        Request::Install(name) => given(setup::install_self(&name)),
        Request::Survey { .. } => given(survey::facts()),
        Request::Health => given(health::of_this_host()),
        Request::Logs => given(Ok(logs::gather())),
        Request::Receive { version, name, digest } => given(setup::receive(&version, &name, &digest, payload)),
        Request::Examine(arrival) => given(arrival::examine(&arrival, events)),
        Request::Prepare(arrival) => given(arrival::prepare(&arrival, events)),
        Request::Init(arrival) => given(arrival::init(&arrival, events)),
        Request::Join(arrival, invitation) => given(arrival::join(&arrival, &invitation, events)),
        Request::Roll(stage, task) => given(as_node().and_then(|()| rollout::perform(&task, stage, events))),
        Request::Fetch(version, order) => {
            given(as_node().and_then(|()| setup::fetch(&version, order.as_ref(), events)))
        }
        Request::ReplaceKubelet(order) => given(as_node().and_then(|()| member::replace_kubelet(&order, events))),
        Request::Drift(files) => given(member::drift(host, &files)),
        Request::LastChange => given(member::last_change(host)),
        Request::RollBack { force, dry_run } => {
            let options = apply::RollbackOptions { confirmed: true, force, dry_run };
            given(as_node().and_then(|()| apply::rollback(options, events)).map(|()| events.printed()))
        }
        Request::Export { with_secrets } => given(as_node().and_then(|()| member::export(with_secrets))),
        Request::Reset => given(as_node().and_then(|()| member::reset(events))),
        Request::Timers { timers, dry_run: true } => given(upkeep::examine(&timers)),
        Request::Timers { timers, .. } => given(as_node().and_then(|()| upkeep::set(&timers))),
        Request::Backups(request) => recovery::backups(request, events),
        Request::Restoring(request) => recovery::restoring(host, request, events),
        Request::Rotating(request) => as_node().and_then(|()| rotating::perform(host, request, events)),
        Request::Admin(request) => as_node().and_then(|()| admin::perform(request, events)),
    }
}

fn given(answer: Result<impl Serialize>) -> Result<Value> {
    answer.map(|value| json!(value))
}
