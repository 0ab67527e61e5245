//! A rollout, by `--all-nodes` on `node1` or by an Inventory, with a mishap at any of its calls.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_finding::Source;
use kubewright_fleet::{Fleet, drive};
use kubewright_model::etcd::Survey;
use kubewright_model::objects::{Kind, NAMESPACE, Objects};
use kubewright_model::probes::Probes;
use kubewright_model::{Context, Error, Result, Silent, lease};
use kubewright_planner::cluster::Wanted;
use kubewright_planner::desired::Desired;
use kubewright_planner::procedure::{Answer, Fault, FleetFacts, NodeReport, Rollout, Stage, Summary, Task};
use serde_json::Value;

use crate::Cluster;

const HOME: &str = "node1";
const HOLDER: &str = "node1/1";
const RIVAL: &str = "node2/1";

/// What goes wrong at one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mishap {
    /// The node cannot be reached.
    Unreachable,
    /// It does its work, and its answer is lost.
    AnswerLost,
    /// Its power goes after this many effects. It boots, and recovers by itself.
    PowerCut(usize),
    /// The etcd member of the last control plane dies right after the call.
    MemberDies,
    /// The operator stalls after the call until its Lease has run out, and another takes that.
    Supplanted,
}

/// How a rollout ended.
pub struct Rolled {
    pub end: Result<()>,
    pub facts: FleetFacts,
    /// How often a node was asked to do a stage.
    pub calls: usize,
    /// A node was changed while another operator had, or could have had, the Lease.
    pub had_two_operators: bool,
}

struct State<'a> {
    cluster: &'a mut Cluster,
    calls: usize,
    had_two_operators: bool,
}

enum Job<'a> {
    AllNodes(&'a Desired, Box<Task>),
    Inventory(&'a Wanted),
}

struct Operator<'a> {
    state: Mutex<State<'a>>,
    job: Job<'a>,
    mishap: Option<(usize, Mishap)>,
}

impl Cluster {
    /// Rolls `desired` through every node. `text` is its config file, and `mishap` comes at the call of that number.
    pub fn roll_out(&mut self, desired: &Desired, text: &str, mishap: Option<(usize, Mishap)>) -> Rolled {
        let task = Task::new(Some(&Source::new("cluster.yaml", text)), &desired.terms);
        self.run(Job::AllNodes(desired, task.into()), mishap)
    }

    /// The same for the settings, files and patches of a file with an Inventory.
    pub fn roll_out_inventory(&mut self, wanted: &Wanted, mishap: Option<(usize, Mishap)>) -> Rolled {
        self.run(Job::Inventory(wanted), mishap)
    }

    fn run(&mut self, job: Job<'_>, mishap: Option<(usize, Mishap)>) -> Rolled {
        let mut facts = FleetFacts { nodes: self.nodes.keys().map(NodeReport::new).collect(), ..FleetFacts::default() };
        let taken = self.write_lease(lease::taken, HOLDER);
        let state = Mutex::new(State { cluster: self, calls: 0, had_two_operators: false });
        let (operator, batch_size) = (Operator { state, job, mishap }, NonZeroUsize::MIN);
        let end =
            taken.and_then(|()| drive(&Rollout { batch_size, has_stacked_etcd: true }, &operator, &mut facts, &Silent));
        let state = operator.state();
        Rolled { end, facts, calls: state.calls, had_two_operators: state.had_two_operators }
    }

    /// Lets so much time pass that no Lease holds.
    pub fn wait_out_leases(&mut self) {
        self.seconds += 3600;
    }

    fn write_lease(
        &mut self,
        next: fn(Option<&Value>, &str, jiff::Timestamp) -> Result<Value>,
        holder: &str,
    ) -> Result<()> {
        let current = self.get(Kind::LEASE, NAMESPACE, lease::NAME).context("cannot read the Lease")?;
        next(current.as_ref(), holder, self.timestamp()).map(|lease| self.put(lease))
    }
}

impl<'a> Operator<'a> {
    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn perform(&self, cluster: &mut Cluster, node: &str, stage: Stage, effects: usize) -> anyhow::Result<Summary> {
        let mut seen = cluster.observe(node)?;
        let plan = match &self.job {
            Job::AllNodes(desired, _) if node == HOME => cluster.plan_for(&seen, desired)?,
            Job::AllNodes(_, task) => {
                let desired = task.desired(&mut seen, stage, &Silent)?;
                cluster.plan_for(&seen, &desired)?
            }
            Job::Inventory(wanted) => {
                let host = wanted.inventory.hosts.iter().find(|host| host.name == node).context("it is not listed")?;
                let task = wanted.settings_task(host, node == HOME, &seen.stored.version);
                task.plan(&mut seen, &cluster.probes(node), stage, &Silent)?.context("it awaits an upgrade")?.0
            }
        };
        plan.require_safe()?;
        if stage == Stage::Change {
            cluster.carry_out_until_power_cut(&plan, effects)?;
        }
        Ok(Summary::of(&seen, &plan)?)
    }
}

impl Fleet for Operator<'_> {
    fn run(&self, node: &NodeReport, stage: Stage) -> Answer {
        let (known, node) = (node.summary().cloned(), node.name.as_str());
        let State { cluster, calls, had_two_operators } = &mut *self.state();
        let mishap = self.mishap.filter(|(call, _)| call == calls).map(|(_, mishap)| mishap);
        *calls += 1;
        *had_two_operators |= stage == Stage::Change && cluster.clone().write_lease(lease::taken, RIVAL).is_ok();
        let effects = if let Some(Mishap::PowerCut(effects)) = mishap { effects } else { usize::MAX };
        let answer = match known {
            _ if mishap == Some(Mishap::Unreachable) => return Err(Fault::Failed("no route".to_owned())),
            Some(summary) if stage == Stage::Prepare => Ok(summary),
            _ => self.perform(cluster, node, stage, effects),
        };
        let last = cluster.control_planes().last().map(|node| node.local.name.clone()).unwrap_or_default();
        let after = match mishap {
            Some(Mishap::AnswerLost) => return Err(Fault::Lost("the connection broke".to_owned())),
            Some(Mishap::PowerCut(_)) => cluster.boot(node).and_then(|()| cluster.recover(node)),
            Some(Mishap::MemberDies) => cluster.stop(&last, Component::Etcd),
            Some(Mishap::Supplanted) => {
                cluster.wait_out_leases();
                cluster.write_lease(lease::taken, RIVAL).map_err(Into::into)
            }
            Some(Mishap::Unreachable) | None => Ok(()),
        };
        after.and(answer).map_err(|error| Error::new(format!("{error:#}")).into())
    }

    fn ask_user(&self, _: &FleetFacts) -> Result<()> {
        Ok(())
    }

    fn survey_etcd(&self) -> Result<Survey> {
        self.state().cluster.probes(HOME).etcd_survey(&Default::default())
    }

    fn keep_lock(&self) -> Result<()> {
        self.state().cluster.write_lease(lease::renewed, HOLDER)
    }

    fn pause(&self) -> Result<Duration> {
        let cluster = &mut self.state().cluster;
        cluster.tick();
        Ok(Duration::from_secs(cluster.seconds))
    }
}
