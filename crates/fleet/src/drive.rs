//! Does what a procedure asks for, until it ends.

use std::collections::HashMap;
use std::time::Duration;

use kubewright_model::etcd::Survey;
use kubewright_model::parallel::at_most;
use kubewright_model::{Reporter, Result};
use kubewright_planner::procedure::{Answer, FleetFacts, Next, NodeReport, Procedure, Seen, Stage};

use crate::pool::HOSTS_AT_ONCE;

/// How long the member that was restarted last may take to serve again.
const ETCD_PATIENCE: Duration = Duration::from_secs(30);

/// A cluster as its operator acts on it.
pub trait Fleet: Sync {
    /// Has a node do a stage.
    fn run(&self, node: &NodeReport, stage: Stage) -> Answer;
    /// Shows what the nodes would do, and fails unless the user agrees.
    fn ask_user(&self, facts: &FleetFacts) -> Result<()>;
    fn survey_etcd(&self) -> Result<Survey>;
    /// Fails unless this operator still has the cluster to itself, and has not been interrupted.
    fn keep_lock(&self) -> Result<()>;
    /// Waits a moment, and gives the time since the procedure began.
    fn pause(&self) -> Result<Duration>;
}

/// The caller has taken the lock. However it ends, `facts` say where each node stands.
pub fn drive(
    procedure: &dyn Procedure,
    fleet: &dyn Fleet,
    facts: &mut FleetFacts,
    reporter: &dyn Reporter,
) -> Result<()> {
    let mut waiting_since = None;
    loop {
        match procedure.next(facts) {
            Next::Run(stage, nodes, batch_size) => {
                run(fleet, stage, &nodes, batch_size, facts)?;
                (facts.etcd, waiting_since) = (Seen::NotAsked, None);
            }
            Next::Ask => {
                fleet.ask_user(facts)?;
                facts.is_agreed = true;
            }
            Next::AwaitEtcd(objection) => {
                reporter.progress("etcd's quorum");
                let now = fleet.pause()?;
                if now > *waiting_since.get_or_insert(now) + ETCD_PATIENCE {
                    return Err(objection);
                }
                facts.etcd = fleet.survey_etcd().map_or_else(|error| Seen::Unreachable(error.full_message()), Seen::Is);
            }
            Next::Refuse(error) => return Err(error),
            Next::Done => return Ok(()),
        }
    }
}

fn run(fleet: &dyn Fleet, stage: Stage, nodes: &[String], batch_size: usize, facts: &mut FleetFacts) -> Result<()> {
    let places: HashMap<_, _> = facts.nodes.iter().enumerate().map(|(place, node)| (&node.name, place)).collect();
    let places: Vec<_> = nodes.iter().filter_map(|name| places.get(name).copied()).collect();
    for batch in places.chunks(batch_size.max(1)) {
        fleet.keep_lock()?;
        let answers = at_most(HOSTS_AT_ONCE, batch, |place| fleet.run(&facts.nodes[*place], stage));
        let has_failed = answers.iter().any(Result::is_err);
        batch.iter().zip(answers).for_each(|(place, answer)| facts.nodes[*place].answers.push((stage, answer)));
        if has_failed {
            break;
        }
    }
    Ok(())
}
