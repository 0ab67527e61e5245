//! `rollback`: undoes this node's last change.

use kubewright_config::Documents;
use kubewright_host::poll;

use super::machine::ThisNode;
use super::{lock, recover, staleness, still_pending, tell_remains};
use crate::journal::{Executor, Machine};
use crate::{Error, Reporter, Result, encryption};

/// Undoes the unfinished change if there is one, else the last that went through. It needs no API server.
pub fn rollback(confirmed: bool, reporter: &dyn Reporter) -> Result<()> {
    let _lock = lock()?;
    if recover(reporter)? {
        return Ok(());
    }
    crate::fleet::respect_rollout()?;
    let documents = Documents::default();
    let node = ThisNode::new(&documents, reporter);
    let Some(change) = Executor(&node).last()? else {
        return Err(Error::with_help(
            "this node has no change to roll back",
            "rollback goes back one change; for an older state, apply its config",
        ));
    };
    if let Some(keys) = change.keys.as_ref().filter(|keys| node.needs_new_keys(keys)) {
        let lacking: Vec<_> = keys.after.lacking_in(&keys.before).into_iter().map(encryption::describe).collect();
        let lacking = lacking.join(" or ");
        return Err(Error::with_help(
            format!("data may be stored with {lacking}, which the old settings lack, so nothing was rolled back"),
            "apply a config that keeps the key after the provider that you want, and rewrite the data before you drop it",
        ));
    }
    staleness::refuse_another_release(&change)?;

    let steps: String =
        change.undo_steps().iter().zip(1..).map(|(step, number)| format!("  {number}. {step}\n")).collect();
    reporter.output(&format!("Steps to undo the last `{}`:\n{steps}", change.title));
    for name in staleness::since_made(&change, &node)? {
        reporter.warn(&format!("{name} has changed since, and that will be lost too"));
    }
    for pod in change.pods().filter(|pod| pod.one_way) {
        reporter.warn(&format!(
            "{} stays at its new release if that runs, since the old one cannot read its data",
            pod.name
        ));
    }
    if !confirmed && !reporter.confirm("Roll back?") {
        return Err(Error::with_help("nothing was rolled back", "answer y, or pass --yes"));
    }
    let undone = poll::uninterrupted(|| Executor(&node).roll_back()).map_err(still_pending)?;
    undone.iter().for_each(|undone| tell_remains(undone, reporter));
    super::await_mirrors(&change, reporter);
    reporter.step("rollback", &format!("The last `{}` is undone on this node", change.title));
    Ok(())
}
