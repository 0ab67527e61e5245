//! `rollback` of the cluster's last change, on every host that it reached.

use kubewright_model::{Error, Result};
use kubewright_planner::cluster::{LastChange, Preview, Request, Section, listed};
use serde_json::Value;

use crate::Operator;

/// It needs no API server. A host that does not answer is left out, since this is how a cluster is brought back.
pub fn roll_back(operator: &Operator<'_>, force: bool, confirmed: bool) -> Result<()> {
    let everyone = operator.everyone();
    let answers = operator.each(&everyone, |place| operator.ask::<Option<LastChange>>(place, Request::LastChange));
    let mut control_planes: Vec<_> =
        operator.control_planes().iter().copied().filter(|at| answers[*at].is_ok()).collect();
    control_planes.sort_by_key(|place| operator.name(*place));
    control_planes
        .into_iter()
        .try_for_each(|place| operator.lock(place).map_err(|fault| Error::new(fault.reason())))?;
    let silent: Vec<_> = everyone
        .iter()
        .filter_map(|at| Some(operator.failure(*at, answers[*at].as_ref().err()?).to_string()))
        .collect();
    let changes: Vec<_> = everyone.iter().filter_map(|at| Some((*at, answers[*at].as_ref().ok()?.as_ref()?))).collect();
    let order = reached(changes);
    if order.is_empty() && silent.is_empty() {
        let help = "rollback goes back one change; for an older state, apply its config";
        return Err(Error::with_help("no host has a change to roll back", help));
    }

    let heading = "not every host can go back, so nothing was rolled back";
    let texts = operator
        .all(&order, heading, |place| operator.ask::<String>(place, Request::RollBack { force, dry_run: true }))?;
    let (mut preview, mut section) =
        (Preview { warnings: silent.clone(), ..Preview::default() }, Section::new("Roll back"));
    order.iter().zip(&texts).for_each(|(place, text)| section.add(operator.name(*place), text, &Value::Null));
    preview.add(section);
    if preview.changes {
        operator.reporter.output(&preview.to_string());
        operator.reporter.require_consent("Roll back?", confirmed)?;
    }
    for place in &order {
        operator.proceed()?;
        operator
            .ask::<String>(*place, Request::RollBack { force, dry_run: false })
            .map_err(|fault| operator.failure(*place, &fault))?;
    }
    if !order.is_empty() {
        operator.reporter.step(
            "rollback",
            &format!("The last change is undone on {}", listed(order.iter().map(|at| operator.name(*at)))),
        );
    }
    if silent.is_empty() {
        Ok(())
    } else {
        Err(Error::new(format!("these hosts were not rolled back:\n{}", silent.join("\n"))))
    }
}

/// The hosts that still have the newest change, the one that took it last first. One that is undone already tells
/// which change was the newest, so that a second run does not go on to an older one.
fn reached(mut changes: Vec<(usize, &LastChange)>) -> Vec<usize> {
    changes.sort_by_key(|(_, change)| std::cmp::Reverse(change.at));
    let Some(&(first, newest)) = changes.first() else { return Vec::new() };
    let is_part = |place: usize, it: &LastChange| {
        place == first || it.is_unfinished || it.rollout.is_some() && it.rollout == newest.rollout
    };
    changes.into_iter().filter(|(place, it)| !it.is_undone && is_part(*place, it)).map(|(place, _)| place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_change_goes_back_and_only_once() {
        let change = |second, rollout: &str, is_undone| LastChange {
            at: jiff::Timestamp::from_second(second).unwrap(),
            rollout: Some(rollout.to_owned()).filter(|it| !it.is_empty()),
            is_undone,
            is_unfinished: false,
        };
        let hosts = |changes: &[LastChange]| reached(changes.iter().enumerate().collect());
        assert_eq!(hosts(&[change(2, "new", false), change(3, "new", false), change(1, "old", false)]), [1, 0]);
        assert_eq!(hosts(&[change(2, "new", false), change(4, "new", true), change(1, "old", false)]), [0]);
        assert_eq!(hosts(&[change(5, "new", true), change(4, "new", true), change(1, "old", false)]), [0; 0]);
        assert_eq!(hosts(&[change(1, "", false), change(2, "", false)]), [1]);
    }
}
