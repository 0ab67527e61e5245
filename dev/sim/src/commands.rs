//! The commands, as a node of the cluster runs them.

use std::cell::{Cell, RefCell};

use anyhow::{Context, Result};
use kubewright_catalog::Version;
use kubewright_config::Doc;
use kubewright_executor::Executor;
use kubewright_finding::Source;
use kubewright_model::Silent;
use kubewright_model::observed::Observed;
use kubewright_model::phase::Selection;
use kubewright_planner::desired::{Desired, Terms};
use kubewright_planner::plan::{self, Plan};
use kubewright_planner::upgrade::{self, Options};
use kubewright_planner::{drift, edits};

use crate::Cluster;
use crate::machine::Simulated;

impl Cluster {
    /// What `plan` and `apply` ask for with a file of this text.
    pub fn desired(&self, node: &str, text: &str, terms: &Terms) -> Result<Desired> {
        let seen = self.observe(node)?;
        let reading = kubewright_config::read(&Source::new("cluster.yaml", text), seen.stored.release);
        let documents = plan::checked_documents(&seen, reading, terms.policy(), &Silent)?;
        let patches_hint = plan::patches_folder(&documents).map(str::to_owned);
        Ok(Desired { documents, terms: Terms { patches_hint, ..terms.clone() } })
    }

    /// What `upgrade apply` asks for or, with no version, `upgrade node`.
    pub fn desired_upgrade(&self, node: &str, version: Option<Version>) -> Result<Desired> {
        let (mut config, all) = (Doc::<kubewright_config::UpgradeConfiguration>::default(), Selection::default());
        let options = match version {
            Some(version) => {
                config.value.apply.kubernetes_version = version.to_string();
                Options::of_apply(&config, &all, &|_| Ok(version.clone()))
            }
            None => Options::of_node(&config, &all),
        }?;
        let version = Some(upgrade::wanted_version(&self.observe(node)?, &options.terms));
        Ok(Desired { terms: Terms { version, ..options.terms }, ..Desired::default() })
    }

    /// The plan, after an upgrade's checks of versions and of the config.
    pub fn plan(&self, node: &str, desired: &Desired) -> Result<Plan> {
        let mut seen = self.observe(node)?;
        edits::recognise_patches(&mut seen, desired.terms.patches_hint.as_deref())?;
        self.plan_for(&seen, desired)
    }

    pub fn plan_upgrade(&self, node: &str, version: Option<Version>) -> Result<Plan> {
        self.plan(node, &self.desired_upgrade(node, version)?)
    }

    pub(crate) fn plan_for(&self, seen: &Observed, desired: &Desired) -> Result<Plan> {
        let probes = self.probes(&seen.node.name);
        if let Some(target) = &desired.terms.version {
            upgrade::checks::skew(seen, &probes, target, &desired.terms, &Silent)?;
            upgrade::checks::config(seen, target, &desired.terms, &Silent)?;
        }
        Ok(plan::plan(desired, seen, &probes)?)
    }

    /// Runs a plan through the journal, and undoes it if a step fails.
    pub fn carry_out(&mut self, plan: &Plan) -> Result<()> {
        self.carry_out_until_power_cut(plan, usize::MAX)
    }

    /// [`Cluster::carry_out`], on a node whose power goes after this many effects.
    pub fn carry_out_until_power_cut(&mut self, plan: &Plan, effects: usize) -> Result<()> {
        plan.require_safe()?;
        Executor::new(&self.machine(&plan.node, effects)).run(plan.change.clone()).map_err(|failed| failed.cause)
    }

    /// Finishes or undoes what a command left unfinished.
    pub fn recover(&mut self, node: &str) -> Result<()> {
        Executor::new(&self.machine(node, usize::MAX)).recover().map(drop)
    }

    /// Undoes the node's last change, as the journal has it.
    pub fn roll_back(&mut self, node: &str) -> Result<()> {
        let machine = self.machine(node, usize::MAX);
        let change = Executor::new(&machine).last()?.context("there is no change to roll back")?;
        Executor::new(&machine).roll_back(change).map(drop)
    }

    /// `drift`.
    pub fn drift(&self, node: &str) -> Result<drift::Report> {
        Ok(drift::find(&self.observe(node)?, &self.probes(node))?)
    }

    fn machine<'a>(&'a mut self, node: &'a str, effects: usize) -> Simulated<'a> {
        Simulated { cluster: RefCell::new(self), node, effects_left: Cell::new(effects) }
    }
}
