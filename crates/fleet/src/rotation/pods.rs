//! Restarts the Pods that may have read the old only once. Their nodes say which, so a second run restarts none twice.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use kubewright_model::rotation::Subject;
use kubewright_model::{Error, Result};
use kubewright_planner::cluster::Rotating;
use kubewright_planner::rotation::dependents::{Round, StalePod};
use kubewright_planner::words::listed;

use super::{PHASE, Run, ask};

const BUDGET_PATIENCE: Duration = Duration::from_mins(3);
const PAUSE: Duration = Duration::from_secs(1);

impl Run<'_> {
    pub(super) fn restart_pods(&self) -> Result<()> {
        let (operator, request) = (self.operator, Rotating::StalePods(self.rotation.without_keys()));
        let found = operator.all(&self.everyone(), "not every node's Pods have the new files", |place| {
            ask::<Vec<StalePod>>(operator, place, request.clone())
        })?;
        let (mut stale, mut last_progress) = (found.concat(), Instant::now());
        loop {
            let Round { restarts, waiting, lasting } = self.lead(Rotating::BeginRestarts(stale.clone()))?;
            if restarts.is_empty()
                && (waiting.is_empty() || last_progress.elapsed() > BUDGET_PATIENCE || self.options.forces)
            {
                self.stop_for(
                    &waiting,
                    "these Pods cannot be restarted within their budgets",
                    "make room in each budget",
                )?;
                return self.weigh_lasting(&lasting);
            }
            if restarts.is_empty() {
                operator.reporter.progress(&listed(&waiting));
                std::thread::sleep(PAUSE);
                continue;
            }
            operator.reporter.step(
                PHASE,
                &format!(
                    "Restarting {}",
                    listed(restarts.iter().map(|it| format!("{}/{}", it.pod.namespace, it.pod.name)))
                ),
            );
            let in_place = Vec::from_iter(
                restarts.iter().filter_map(|it| Some((operator.place_of(&it.pod.node)?, &it.pod.uid, it.in_place?))),
            );
            operator.all(
                &Vec::from_iter(BTreeSet::from_iter(in_place.iter().map(|it| it.0))),
                "not every Pod could be restarted",
                |place| {
                    let mut own = in_place.iter().filter(|it| it.0 == place);
                    own.try_for_each(|(_, uid, grace)| {
                        ask::<()>(operator, place, Rotating::RestartInPlace { uid: (*uid).clone(), grace: *grace })
                    })
                },
            )?;
            stale.retain(|pod| restarts.iter().all(|it| it.pod != *pod));
            self.lead::<()>(Rotating::AwaitRestarts(restarts))?;
            last_progress = Instant::now();
        }
    }

    /// Kubernetes' clients read their token again, but never their CA.
    fn weigh_lasting(&self, pods: &[String]) -> Result<(), Error> {
        if let Subject::Authorities(_) = self.rotation.subject {
            return self.stop_for(
                pods,
                "these Pods run to completion, and may trust only the old CA",
                "let each finish, or delete it",
            );
        }
        let warning =
            format!("these Pods run to completion, and break if they read their token only once: {}", listed(pods));
        pods.first().inspect(|_| self.operator.reporter.warn(&warning));
        Ok(())
    }
}
