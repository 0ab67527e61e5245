//! Does what a procedure asks for, until it ends.

use std::time::Duration;

use kubewright_model::etcd::Survey;
use kubewright_model::parallel::at_once;
use kubewright_model::{Reporter, Result};
use kubewright_planner::procedure::{Answer, FleetFacts, Next, Procedure, Seen, Stage};

const NODES_AT_ONCE: usize = 16;
/// How long the member that was restarted last may take to serve again.
const ETCD_PATIENCE: Duration = Duration::from_secs(30);

/// A cluster as its operator acts on it.
pub trait Fleet: Sync {
    /// Has a node do a stage.
    fn run(&self, node: &str, stage: Stage, facts: &FleetFacts) -> Answer;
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
            Next::Run(stage, nodes) => {
                let most = if stage == Stage::Change { nodes.len().max(1) } else { NODES_AT_ONCE };
                nodes.chunks(most).try_for_each(|batch| run(fleet, stage, batch, facts))?;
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

fn run(fleet: &dyn Fleet, stage: Stage, nodes: &[String], facts: &mut FleetFacts) -> Result<()> {
    fleet.keep_lock()?;
    for (name, answer) in nodes.iter().zip(at_once(nodes, |node| fleet.run(node, stage, facts))) {
        if let Some(node) = facts.nodes.iter_mut().find(|node| node.name == *name) {
            node.answers.push((stage, answer));
        }
    }
    Ok(())
}
