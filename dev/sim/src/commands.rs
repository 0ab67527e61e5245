//! The commands, as a node of the cluster runs them.

use std::cell::{Cell, RefCell};

use anyhow::{Context, Result};
use kubewright_catalog::Version;
use kubewright_check::Policy;
use kubewright_executor::Executor;
use kubewright_finding::Source;
use kubewright_model::Silent;
use kubewright_planner::plan::{self, Plan, Request, Scope};
use kubewright_planner::upgrade::{self, APPLY_PHASES, NODE_PHASES, Options};
use kubewright_planner::{drift, edits};

use crate::Cluster;
use crate::machine::Simulated;

/// The flags of `plan` and `apply`.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub this_node: bool,
    pub drop_hand_edits: bool,
    pub drop_old_issuers: bool,
    pub ignored: Vec<String>,
}

impl Cluster {
    /// `plan`, of a file with this text.
    pub fn plan(&self, node: &str, text: &str, flags: &Flags) -> Result<Plan> {
        let mut seen = self.observe(node)?;
        let reading = kubewright_config::read(&Source::new("cluster.yaml", text), seen.stored.release);
        let policy = Policy { as_kubeadm: false, ignored: &flags.ignored };
        let documents = plan::checked_documents(&seen, reading, policy, &Silent)?;
        edits::recognise_patches(&mut seen, plan::patches_folder(&documents))?;
        let request = Request {
            documents: &documents,
            patches: None,
            scope: if flags.this_node { Scope::ThisNode } else { Scope::Cluster },
            drop_own_settings: false,
            drop_hand_edits: flags.drop_hand_edits,
            drop_old_issuers: flags.drop_old_issuers,
            policy,
            upgrade: None,
        };
        Ok(plan::plan(&seen, &request)?)
    }

    /// The plan of `upgrade apply` or, with no version, of `upgrade node`.
    pub fn plan_upgrade(&self, node: &str, version: Option<Version>) -> Result<Plan> {
        let phases = if version.is_some() { APPLY_PHASES } else { NODE_PHASES };
        let parts = phases.iter().filter_map(|phase| phase.step).collect();
        let options = Options { version, parts, renews_certificates: true, upgrades_etcd: true, ..Options::default() };
        let seen = self.observe(node)?;
        let target = upgrade::wanted_version(&seen, &options);
        upgrade::checks::skew(&seen, &target, &options, &Silent)?;
        upgrade::checks::config(&seen, &target, &options, &Silent)?;
        let mut plan = upgrade::plan_of(&seen, &target, &options)?;
        upgrade::complete(&seen, &target, &options, &mut plan)?;
        Ok(plan)
    }

    /// Runs a plan through the journal, and undoes it if a step fails.
    pub fn carry_out(&mut self, plan: &Plan) -> Result<()> {
        self.carry_out_until_power_cut(plan, usize::MAX)
    }

    /// [`Cluster::carry_out`], on a node whose power goes after this many effects.
    pub fn carry_out_until_power_cut(&mut self, plan: &Plan, effects: usize) -> Result<()> {
        plan.require_safe()?;
        Executor(&self.machine(&plan.node, effects)).run(plan.change.clone()).map_err(|failed| failed.cause)
    }

    /// Finishes or undoes what a command left unfinished.
    pub fn recover(&mut self, node: &str) -> Result<()> {
        Executor(&self.machine(node, usize::MAX)).recover().map(drop)
    }

    /// Undoes the node's last change, as the journal has it.
    pub fn roll_back(&mut self, node: &str) -> Result<()> {
        let machine = self.machine(node, usize::MAX);
        let change = Executor(&machine).last()?.context("there is no change to roll back")?;
        Executor(&machine).roll_back(change).map(drop)
    }

    /// `drift`.
    pub fn drift(&self, node: &str) -> Result<drift::Report> {
        Ok(drift::find(&self.observe(node)?)?)
    }

    fn machine<'a>(&'a mut self, node: &'a str, effects: usize) -> Simulated<'a> {
        Simulated { cluster: RefCell::new(self), node, effects_left: Cell::new(effects) }
    }
}
