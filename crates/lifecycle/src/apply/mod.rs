//! Carries plans out and takes them back, under the node's lock and through the journal.

mod leader;
mod machine;
mod mirrors;
mod objects;
mod pods;
mod rollback;
mod staleness;

use kubewright_config::Documents;
use kubewright_host::disk::Lock;
use kubewright_host::{poll, system};

pub use mirrors::await_mirrors;
pub use rollback::rollback;

use self::machine::ThisNode;
use crate::journal::{Change, Executor, Failed, PENDING, Recovered, Undone};
use crate::observed::Observed;
use crate::{Error, Reporter, Result, fleet};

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
    recover(reporter)?;
    Ok(lock)
}

/// All that precedes a plan that is to be carried out: [`begin`], a look at the node, and no rollout in the way.
pub fn begin_and_observe(reporter: &dyn Reporter) -> Result<(Lock, Observed)> {
    let (lock, seen) = (begin(reporter)?, Observed::read()?);
    fleet::require_no_rollout(&seen.api, &seen.node.name)?;
    Ok((lock, seen))
}

/// A sentence about the change that is under way on this node, or that was cut short.
pub fn unfinished() -> Result<Option<String>> {
    let pending = Executor(&ThisNode::new(&Documents::default(), &crate::Silent)).pending()?;
    let sentence = |change: Change| {
        format!(
            "`{}` has not finished on this node; unless it is still running, the next apply or rollback first undoes it",
            change.title
        )
    };
    Ok(pending.map(sentence))
}

/// Runs a change, and returns the node to its last good state if a step fails. The caller holds the lock from
/// [`begin`]. A component's error is traced to its line in `documents`.
pub fn execute(change: Change, documents: &Documents, reporter: &dyn Reporter) -> Result<()> {
    let node = ThisNode::new(documents, reporter);
    if let Some(stale) = staleness::since_planned(&change, &node)?.first() {
        return Err(Error::with_help(
            format!("{stale} has changed since the plan was made, so nothing was done"),
            "run the command again",
        ));
    }
    pods::prepare(&change, &node)?;
    let Err(Failed { cause, undo }) = Executor(&node).run(change) else { return Ok(()) };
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

/// Whether there was anything to recover.
fn recover(reporter: &dyn Reporter) -> Result<bool> {
    let documents = Documents::default();
    let node = ThisNode::new(&documents, reporter);
    let Some(change) = Executor(&node).pending()? else { return Ok(false) };
    reporter.step("recover", &format!("An earlier `{}` did not finish", change.title));
    match poll::uninterrupted(|| Executor(&node).recover()).map_err(still_pending)? {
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
