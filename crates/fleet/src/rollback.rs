//! `rollback` of the cluster's last change, on every host that it reached.

use kubewright_model::{Error, Result};
use kubewright_planner::cluster::{Preview, Request, Section};
use kubewright_planner::procedure::{LastChange, reached};
use kubewright_planner::words::listed;
use serde_json::Value;

use crate::Operator;

/// It needs no API server. A host that does not answer is left out, since this is how a cluster is brought back.
pub fn roll_back(operator: &Operator<'_>, force: bool, confirmed: bool) -> Result<()> {
    let everyone = operator.everyone();
    let answers = operator.each(&everyone, |place| operator.ask::<Option<LastChange>>(place, Request::LastChange));
    operator.lock(operator.control_planes().iter().copied().filter(|at| answers[*at].is_ok()))?;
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
