//! Carries plans out and takes them back, under the node's lock and through the journal.

mod boot;
mod clients;
mod draining;
pub(crate) mod held_address;
mod join;
mod leader;
mod machine;
mod mirrors;
mod objects;
mod pods;
mod preview;
mod proof;
mod read_back;
mod rebase;
mod rollback;
mod staleness;

use std::time::Duration;

use kubewright_config::{Documents, Kind};
use kubewright_executor::{Executor, Failed, Recovered, Undone};
use kubewright_host::disk::Lock;
use kubewright_host::{poll, system};
use kubewright_model::backup::Record;
use kubewright_model::journal::{Action, Change, Entry, Outcome};
use kubewright_model::places::PENDING;
use kubewright_model::restore::Progress;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::plan::Plan;
use kubewright_planner::rehearsal::Rehearsal;

pub use boot::COMMAND as BOOT_COMMAND;
pub use boot::disarm;
pub use join::Attempt;
pub(crate) use machine::ThisNode;
pub use mirrors::{await_all_mirrors, await_mirrors};
pub use read_back::kubelet_has;
pub use rollback::{Options as RollbackOptions, rollback};

use self::rebase::Rebased;
use crate::access::reachable_api;
use crate::addons::Trial;
use crate::disk::ThisDisk;
use crate::lease::require_no_rollout;
use crate::probes::Connected;
use crate::rehearsal;

const LOCK: &str = "/run/kubewright.lock";

/// Keeps every other kubewright from changing this node until it is dropped.
pub fn lock() -> Result<Lock> {
    if system::uid() != 0 {
        return Err(Error::with_help("only root can change a node", "run it again with sudo"));
    }
    Lock::try_take(LOCK)?.ok_or_else(|| {
        Error::with_help("another kubewright is changing this node, so nothing was done", "wait until it has ended")
    })
}

/// Takes the lock, and finishes or undoes what an earlier command left unfinished. Observe the node only afterwards.
pub fn begin(reporter: &dyn Reporter) -> Result<Lock> {
    let lock = lock()?;
    crate::sandbox::sweep();
    require_no_restore()?;
    recover(reporter)?;
    Ok(lock)
}

/// Fails while a restore has this control plane stopped.
pub(crate) fn require_no_restore() -> Result<()> {
    let Some(progress) = Progress::read(&ThisDisk)?.filter(Progress::is_under_way) else { return Ok(()) };
    Err(Error::with_help(
        "a restore has not finished on this node",
        format!("run `kubewright {}` again", progress.intent.command()),
    ))
}

/// All that precedes a plan that is to be carried out: [`begin`], a look at the node, and no rollout in the way.
pub fn begin_and_observe(reporter: &dyn Reporter) -> Result<(Lock, Connected)> {
    let (lock, seen) = (begin(reporter)?, Connected::observe()?);
    require_no_rollout(&seen.api, &seen.node.name)?;
    Ok((lock, seen))
}

/// Runs a change, and returns the node to its last good state if a step fails. The caller holds the lock from
/// [`begin`]. A component's error is traced to its line in `documents`.
pub fn execute(change: Change, documents: &Documents, when: Rehearsal, reporter: &dyn Reporter) -> Result<()> {
    run(change, documents, when, reporter).map(drop)
}

/// Gives the backup that the change has made.
fn run(change: Change, documents: &Documents, when: Rehearsal, reporter: &dyn Reporter) -> Result<Option<Record>> {
    let mut node = ThisNode::new(documents, reporter);
    node.only_records = change.only_records;
    pods::prepare(&change, &node)?;
    proof::before_restarts(&change, &node)?;
    rehearsal::hold(&change, documents, when, reporter)?;
    if let Some(stale) = staleness::since_planned(&change, &node)?.first() {
        return Err(Error::with_help(
            format!("{stale} has changed since the plan was made, so nothing was done"),
            "run the command again",
        ));
    }
    if change.actions().any(|step| matches!(step, Action::ReadBack(Outcome::Kubelet(_) | Outcome::Served(_)))) {
        node.served_before();
    }
    let guard = boot::Guard::new(!change.only_records && !change.steps.is_empty(), reporter)
        .context("cannot prepare the node for a power cut, so nothing was done")?;
    let outcome = Executor::new(&node).run(change);
    drop(guard);
    let Err(Failed { cause, undo }) = outcome else { return Ok(node.backup.take()) };
    let doing = match undo.inspect(|undone| tell_remains(undone, reporter)) {
        Ok(undone) if undone.kept.is_empty() => "the change failed and was undone, so the node is as it was",
        Ok(_) => {
            "the change failed and was undone, except for what data depends on; run it again once the cause is mended"
        }
        Err(error) => {
            reporter.warn(&format!("undoing failed too: {}", error.full_message()));
            "the change failed and is not yet undone; run `kubewright rollback` once the cause is mended"
        }
    };
    Err(Error::Caused { doing: doing.to_owned(), source: Box::new(cause) })
}

/// Rehearses a change that is not to be made yet. It pulls the images that the node lacks.
pub fn rehearse(change: &Change, documents: &Documents, when: Rehearsal, reporter: &dyn Reporter) -> Result<()> {
    if when != Rehearsal::Never {
        pods::fetch_images(change, &ThisNode::new(documents, reporter))?;
    }
    rehearsal::hold(change, documents, when, reporter)
}

/// [`rehearse`], if the user has asked for that with the plan.
pub fn rehearse_if_asked(plan: &Plan, documents: &Documents, reporter: &dyn Reporter) -> Result<()> {
    let is_asked = plan.rehearsal == Rehearsal::Now && plan.refusals.is_empty();
    if is_asked { rehearse(&plan.change, documents, plan.rehearsal, reporter) } else { Ok(()) }
}

/// Restarts the kubelet, and fails with its own words unless it stays up.
pub fn restart_kubelet(reporter: &dyn Reporter) -> Result<()> {
    ThisNode::new(&Documents::default(), reporter).restart_kubelet()
}

/// Fails unless the Pods of `change` could start again, for a caller that restarts them by other means.
pub fn prove_restarts(change: &Change, reporter: &dyn Reporter) -> Result<()> {
    proof::before_restarts(change, &ThisNode::new(&Documents::default(), reporter))
}

/// The one way from a plan to a changed node: it is shown, refused or agreed to, carried out and read back.
pub fn propose(
    seen: &Connected,
    plan: &Plan,
    documents: &Documents,
    (question, confirmed): (&str, bool),
    reporter: &dyn Reporter,
) -> Result<()> {
    if plan.has_effect() || !plan.refusals.is_empty() {
        reporter.output(&plan.report().to_string());
        plan.require_safe()?;
        reporter.require_consent(question, confirmed)?;
    }
    carry_out(seen, plan, documents, reporter).inspect(|()| scrub_records(seen, reporter))
}

/// Carries out a plan that has been agreed to, and succeeds only if the node then runs as it says.
pub fn carry_out(seen: &Connected, plan: &Plan, documents: &Documents, reporter: &dyn Reporter) -> Result<()> {
    let stored = seen.stored.documents();
    let documents = if Kind::ALL.iter().any(|kind| documents.written(*kind).is_some()) { documents } else { &stored };

    let addons = plan.tries_addons.then(|| Trial::before(&seen.api, &plan.change)).transpose()?;
    let backup = run(plan.change.clone(), documents, plan.rehearsal, reporter)?;
    // The rehearsal has read the same data. So the proof is left for now, when there is only waiting to do.
    std::thread::scope(|scope| {
        if let Some(record) = backup.filter(|_| plan.rehearsal != Rehearsal::Never) {
            scope.spawn(|| crate::backup::prove_kept(record, reporter));
        }
        see_in_effect(seen, plan, documents, addons, reporter)
    })
}

fn see_in_effect(
    seen: &Connected,
    plan: &Plan,
    documents: &Documents,
    addons: Option<Trial>,
    reporter: &dyn Reporter,
) -> Result<()> {
    await_mirrors(&plan.change, reporter);
    if seen.node.is_control_plane() && plan.has_effect() {
        crate::known_nodes::remember(&seen.nodes)?;
    }
    plan.covers_node.then(|| read_back::static_pods(&ThisNode::new(documents, reporter))).transpose()?;
    addons.map_or(Ok(()), |addons| addons.conclude(&seen.api, reporter))
}

/// Takes the text of patches and secrets out of the records that format 1 published. Do it once the other nodes have
/// had their turn, since each keeps its own text when it writes its record.
pub fn scrub_records(seen: &Connected, reporter: &dyn Reporter) {
    match crate::records::scrub(&seen.api, seen) {
        Ok(nodes) if nodes.is_empty() => {}
        Ok(nodes) => reporter.warn(&format!(
            "the records of {} published the text of patches or secrets, and now hold digests; change any secret that was in them",
            nodes.join(", ")
        )),
        Err(error) => reporter.warn(&error.full_message()),
    }
}

/// Finishes or undoes the change that a power cut has ended.
pub fn recover_at_boot(reporter: &dyn Reporter) -> Result<()> {
    let _lock = lock()?;
    // The power may also have gone just before the change began, or just after its end.
    recover(reporter).and_then(|_| disarm())
}

/// Whether there was anything to recover.
fn recover(reporter: &dyn Reporter) -> Result<bool> {
    let documents = Documents::default();
    let node = ThisNode::new(&documents, reporter);
    let Some(Entry { change, begun }) = Executor::new(&node).pending()? else { return Ok(false) };
    reporter.step("recover", &format!("An earlier `{}` did not finish", change.title));
    staleness::refuse_another_release(&change.begun(begun)).map_err(still_pending)?;
    let rebased =
        Rebased::new(change, begun, &node, reachable_api(Duration::ZERO).ok().as_ref()).map_err(still_pending)?;
    rebased.notes.iter().for_each(|note| reporter.warn(note));
    rebased.set_aside().and_then(|()| Executor::new(&node).amend(rebased.change)).map_err(still_pending)?;
    // The unit stays until this has succeeded, so that systemd tries again.
    let guard = std::mem::ManuallyDrop::new(boot::Guard::for_undo(reporter));
    match poll::uninterrupted(|| Executor::new(&node).recover()).map_err(still_pending)? {
        Some(Recovered::Undone(Undone { awaits_api_server: true, .. })) => {
            return Err(Error::with_help(
                "this node's files are as they were, but no API server answers, so the stored config is not yet",
                "run this again once one does",
            ));
        }
        Some(Recovered::Undone(undone)) => {
            tell_remains(&undone, reporter);
            reporter.step("recover", "It is undone");
        }
        _ => reporter.step("recover", "Data already depended on it, so it is now finished"),
    }
    held_address::release();
    drop(std::mem::ManuallyDrop::into_inner(guard));
    Ok(true)
}

fn still_pending(cause: Error) -> Error {
    let doing = format!(
        "the undo did not finish; run `kubewright rollback` again once the cause is mended, or remove {PENDING} to keep the node as it is"
    );
    Error::Caused { doing, source: Box::new(cause) }
}

fn tell_remains(undone: &Undone, reporter: &dyn Reporter) {
    undone.kept.iter().for_each(|kept| reporter.warn(kept));
    if undone.awaits_api_server {
        reporter.warn(
            "no API server answers, so the stored config is not yet restored; the next apply or rollback does that",
        );
    }
}
