//! `rollback`: undoes this node's last change.

use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_check::change::UNSAFE_ROLLBACK;
use kubewright_config::Documents;
use kubewright_executor::Executor;
use kubewright_host::{disk, poll};
use kubewright_model::journal::{self, Change, Condition};
use kubewright_model::places::UNDONE;
use kubewright_model::probes::Probes;
use kubewright_model::{Error, Reporter, Result, encryption};
use kubewright_planner::{refusal, upgrade};
use kubewright_render::Tokens;

use super::machine::ThisNode;
use super::rebase::Rebased;
use super::{boot, lock, pods, preview, proof, recover, staleness, still_pending, tell_remains};
use crate::access::reachable_api;
use crate::disk::ThisDisk;
use crate::probes::Connected;

/// How a rollback was asked for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// The user is not asked.
    pub confirmed: bool,
    /// Version skew and tokens in use stop nothing.
    pub force: bool,
    /// It is checked and shown, and not done.
    pub dry_run: bool,
}

/// Undoes the unfinished change if there is one, else the last that went through. It needs no API server.
pub fn rollback(options: Options, reporter: &dyn Reporter) -> Result<()> {
    let _lock = lock()?;
    if let Some(unfinished) = journal::unfinished(&ThisDisk)?.filter(|_| options.dry_run) {
        reporter.output(&unfinished);
        return Ok(());
    }
    if recover(reporter)? {
        return Ok(());
    }
    crate::lease::respect_rollout()?;
    let documents = Documents::default();
    let node = ThisNode::new(&documents, reporter);
    let Some(change) = Executor::new(&node).last()? else {
        return Err(Error::with_help(
            "this node has no change to roll back",
            "rollback goes back one change; for an older state, apply its config",
        ));
    };
    refuse_loss_of_keys(&change, &node)?;
    staleness::refuse_another_release(&change)?;
    // A stored config that cannot be read may be the very thing to roll back.
    let seen = reachable_api(Duration::ZERO).and_then(|_| Connected::observe()).ok();
    let rebased = Rebased::new(change, usize::MAX, &node, seen.as_ref().map(|seen| &seen.api))?;
    let (change, undo) = (&rebased.change, rebased.change.reversed());
    check(change, seen.as_ref(), options.force, reporter)?;

    let reach = preview::show(&change.title, &undo, reporter);
    rebased.notes.iter().for_each(|note| reporter.warn(note));
    for condition in change.conditions() {
        if let Condition::HasConvertedData(name) = condition {
            reporter
                .warn(&format!("{name} stays at its new release if that runs, since the old one cannot read its data"));
        }
    }
    if options.dry_run {
        return Ok(());
    }
    reporter.require_consent("Roll back?", options.confirmed)?;
    pods::fetch_images(&undo, &node)?;
    proof::before_restarts(&undo, &node)?;
    rebased.set_aside()?;
    let guard = boot::Guard::for_undo(reporter);
    let undone = poll::uninterrupted(|| Executor::new(&node).roll_back(change.clone()));
    drop(guard);
    undone.map_err(still_pending)?.iter().for_each(|undone| tell_remains(undone, reporter));
    // A full disk must not fail an undo that is done.
    drop(disk::write(UNDONE, change.rollout.clone().unwrap_or_default(), 0o600));
    super::await_mirrors(change, reporter);
    reporter.step("rollback", &format!("The last `{}` is undone on this node{reach}", change.title));
    Ok(())
}

fn refuse_loss_of_keys(change: &Change, node: &ThisNode<'_>) -> Result<()> {
    let Some(keys) = change.keys().filter(|keys| node.needs_new_keys(keys)) else { return Ok(()) };
    let lacking: Vec<_> = keys.after.lacking_in(&keys.before).into_iter().map(encryption::describe).collect();
    Err(Error::with_help(
        format!(
            "data may be stored with {}, which the old settings lack, so nothing was rolled back",
            lacking.join(" or ")
        ),
        "apply a config that keeps the key after the provider that you want, and rewrite the data before you drop it",
    ))
}

/// The checks of a change forwards, as far as what answers allows.
fn check(change: &Change, seen: Option<&Connected>, force: bool, reporter: &dyn Reporter) -> Result<()> {
    let mut objections = upgrade::objections_to_undoing(
        change,
        seen.map(|seen| (&**seen, &seen.probes as _)),
        crate::input::installed_kubelet(),
    );
    let of = |component: Component| change.pods().find(|pod| pod.name == component.name());
    // An API server that is down has handed out few tokens, and getting it back comes first.
    if let Some(pod) = of(Component::ApiServer).filter(|_| pods::is_healthy(Component::ApiServer)) {
        let old = Tokens::accepted_by(&pod.manifest.before.as_ref().map(|it| it.yaml()).unwrap_or_default());
        let signer = Tokens::accepted_by(&pod.wanted()).signer.filter(|signer| !old.issuers.contains(signer));
        objections.extend(signer.map(|signer| {
            format!(
                "Pods hold tokens of {}, which the old settings refuse; `apply` of the old config keeps both",
                signer.escape_debug()
            )
        }));
    }
    if let Some(seen) =
        seen.filter(|seen| of(Component::Etcd).is_some() && seen.mirrors.len() > 1 && pods::is_healthy(Component::Etcd))
    {
        let survey = seen.probes.etcd_survey(&seen.stored.cluster);
        objections
            .extend(survey.and_then(|it| it.require_spare(&seen.node.name)).err().map(|error| error.full_message()));
    }
    if force || objections.is_empty() {
        objections.iter().for_each(|objection| reporter.warn(objection));
        return Ok(());
    }
    let refusals: Vec<_> = objections.into_iter().map(|objection| refusal::new(&UNSAFE_ROLLBACK, objection)).collect();
    let heading = format!("the last `{}` cannot be undone safely, so nothing was rolled back", change.title);
    Err(Error::with_help(refusal::listing(&heading, &refusals), "`rollback --force` goes on regardless"))
}
