//! A control plane in a sandbox, from a snapshot to running controllers.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead};
use std::ops::ControlFlow;
use std::time::Duration;

use kubewright_catalog::{Component, boolean};
use kubewright_host::etcd;
use kubewright_host::poll::Deadline;
use kubewright_model::Context;
use kubewright_model::encryption::resource_of;
use kubewright_model::observed::startup_timeout;
use kubewright_model::sandbox::{ETCD_DATA, Exam, Failure, Findings, Program, SNAPSHOT};
use kubewright_model::settings::pod_flag;

use super::exam::Examiner;
use super::inside::await_etcd;
use super::roots::{hand_over, scratch};
use super::running::Running;
use crate::node::watch::{Probe, in_short};

const DEFAULT_STARTUP: Duration = Duration::from_secs(240);
const UNPACK_LIMIT: Duration = Duration::from_mins(15);
/// For a probe to pass once the component is known to serve.
const PROBE_LIMIT: Duration = Duration::from_secs(10);
const SLOWEST_CACHE: Duration = Duration::from_secs(20);
const UNDECRYPTED: [&str; 3] = ["unable to transform key", "not transformable", "no matching prefix found"];
const LEAD_LIMIT: Duration = Duration::from_secs(60);

/// The first program unpacks the snapshot on `input`, if there is one.
pub(super) fn control_plane(
    programs: &[Program],
    exam: &Exam,
    running: &Running,
    input: &mut dyn BufRead,
) -> Result<Findings, Failure> {
    let (unpackers, programs) = programs.split_at(programs.iter().take_while(|it| it.name != "etcd").count());
    let [etcd, server, controllers @ ..] = programs else { return Err(Failure::Unable("a program is missing".into())) };
    for unpacker in unpackers {
        running.set_status("receiving the snapshot".to_owned());
        File::create(scratch(SNAPSHOT))
            .and_then(|mut file| io::copy(input, &mut file))
            .context("cannot keep the snapshot")?;
        running.start(unpacker).and_then(|()| running.finish(unpacker, UNPACK_LIMIT))?;
        fs::remove_file(scratch(SNAPSHOT))
            .and_then(|()| hand_over(&scratch(ETCD_DATA), etcd))
            .context("cannot hand the data to etcd")?;
    }
    running.start(etcd)?;
    let store = await_etcd(etcd, running)?;
    let (revision, stored) = (store.revision().unwrap_or_default(), stored_resources(&store, &exam.prefix));
    // An alarm is no fault of a change, and a live leader's lease would only be waited out.
    drop(store.clear_no_space());
    if !controllers.is_empty() {
        drop(store.delete_under(&format!("{}leases/kube-system/", exam.prefix)));
    }
    running.start(server)?;
    await_probe(etcd, running)?;

    let examiner = Examiner::in_sandbox(exam, programs)?;
    let limit = startup_timeout([&server.pod]).map_or(DEFAULT_STARTUP, |limit| limit.to_std());
    let (mut refusals, mut unreadable) = (None, None);
    running.until(server, limit, || match examiner.api.without_retries(PROBE_LIMIT).get_text("/readyz") {
        // A server that goes on refusing its own controller manager is as ready as it will be.
        Err(error) if error.is_unauthorized() || error.is_forbidden() || error.is_untrusted() => refusals
            .get_or_insert_with(|| Deadline::after(PROBE_LIMIT))
            .has_passed()
            .then_some(())
            .ok_or(error.to_string()),
        // It would wait for ever for a cache of what it cannot read.
        Err(error) if UNDECRYPTED.iter().any(|sign| running.has_said(server, sign).is_ok()) => unreadable
            .get_or_insert_with(|| Deadline::after(SLOWEST_CACHE))
            .has_passed()
            .then_some(())
            .ok_or(in_short(&error.to_string())),
        answer => answer.map(drop).map_err(|error| in_short(&error.to_string())),
    })?;
    if unreadable.is_some_and(|deadline| deadline.has_passed()) {
        return Err(running.failure(server, "does not become ready", "its keys do not decrypt the data"));
    }
    await_probe(server, running)?;

    controllers.iter().try_for_each(|controller| running.start(controller))?;
    running.set_status("reading every resource".to_owned());
    let findings = Findings { revision, ..examiner.examine(&exam.checks, &stored) };
    if findings.failed.iter().all(|(check, _)| !matches!(check, kubewright_model::sandbox::Check::Client { .. })) {
        controllers.iter().try_for_each(|controller| await_work(controller, running))?;
    }
    controllers.first().inspect(|_| std::thread::sleep(Probe::CONTROLLERS_SETTLE));
    running.require_all_alive().map(|()| findings)
}

fn stored_resources(store: &etcd::Client, prefix: &str) -> BTreeSet<String> {
    let mut resources = BTreeSet::new();
    drop(store.keys(prefix, |pair| {
        resources.insert(resource_of(&String::from_utf8_lossy(pair.key.get(prefix.len()..).unwrap_or_default())));
        ControlFlow::<()>::Continue(())
    }));
    resources
}

fn probe_of(program: &Program) -> Result<Option<Probe>, Failure> {
    let component = Component::from_name(&program.name).context("it is no component")?;
    Ok(Probe::of_pod(component, &program.pod)?)
}

/// The kubelet would kill a component that works, and fails its probe.
fn await_probe(program: &Program, running: &Running) -> Result<(), Failure> {
    probe_of(program)?.map_or(Ok(()), |probe| running.until(program, PROBE_LIMIT, || probe.ask()))
}

/// A standby starts no controller, and so hides what is wrong with them.
fn await_work(program: &Program, running: &Running) -> Result<(), Failure> {
    let is_manager = program.name == Component::ControllerManager.name();
    if pod_flag(&program.pod, "leader-elect").and_then(boolean).unwrap_or(is_manager) {
        let leads = || running.has_said(program, "acquired lease").map_err(|_| "it has not been elected".to_owned());
        running.until(program, LEAD_LIMIT, leads)?;
        await_probe(program, running)?;
    }
    let Some(probe) = probe_of(program)? else { return Ok(()) };
    running.until(program, LEAD_LIMIT, || if is_manager { probe.has_controllers() } else { probe.ask() })
}
