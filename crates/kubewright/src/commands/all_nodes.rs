//! `--all-nodes`, which `plan`, `apply` and `upgrade apply` share, and the hidden command that answers on a host.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kubewright_agent::known_nodes;
use kubewright_agent::probes::Connected;
use kubewright_agent::rollout::Request;
use kubewright_finding::Source;
use kubewright_fleet::NodeState;
use kubewright_model::Reporter;
use kubewright_planner::cluster::Preview;
use kubewright_planner::desired::Desired;
use kubewright_planner::plan::Plan;
use kubewright_planner::procedure::{FleetFacts, NodeReport, Stage, Task};
use kubewright_planner::{edits, upgrade};

use super::hosts::{Access, Roster, SOURCES};
use crate::cli::{Invocation, Run};
use crate::output::columns;

const BATCH_SIZE: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4);

#[derive(clap::Args)]
pub struct AllNodes {
    /// Cover every node of this control plane's cluster, over ssh
    #[arg(long)]
    pub all_nodes: bool,
    #[command(flatten)]
    pub access: Access,
}

#[derive(clap::Args)]
pub struct Batches {
    /// How many workers change at once [default: 5]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
}

/// A change as this control plane has planned it, and the file that asks for it.
pub struct Planned<'a> {
    pub seen: &'a Connected,
    pub desired: &'a Desired,
    pub config: Option<&'a Source>,
    pub plan: &'a Plan,
}

impl Batches {
    pub fn size(&self) -> NonZeroUsize {
        self.batch_size.unwrap_or(BATCH_SIZE)
    }
}

impl AllNodes {
    /// For a command that has no Inventory.
    pub fn require_meaning(&self, batches: Option<&Batches>) -> Result<()> {
        let is_given = self.access.is_given() || batches.is_some_and(|batches| batches.batch_size.is_some());
        ensure!(self.all_nodes || !is_given, "--ssh-user, --program and --batch-size need --all-nodes or an Inventory");
        Ok(())
    }

    fn with_request<T>(
        &self,
        planned: &Planned<'_>,
        reporter: &dyn Reporter,
        work: impl FnOnce(&Request<'_>) -> Result<T>,
    ) -> Result<T> {
        let Planned { seen, desired, config, plan } = *planned;
        upgrade::require_control_plane(seen, "--all-nodes")?;
        let roster = Roster::from_node(known_nodes::of_nodes(&seen.nodes, reporter), &seen.node.name);
        let task = Task::new(config, &desired.terms);
        self.access.operate(roster, reporter, |operator| work(&Request { seen, desired, plan, task, operator }))
    }

    /// What every node would do.
    pub fn preview(&self, planned: &Planned<'_>, title: &str, reporter: &dyn Reporter) -> Result<Preview> {
        self.with_request(planned, reporter, |request| Ok(request.preview(title)?))
    }

    /// Carries out the plan here and the same change elsewhere, and says where each node stands.
    pub fn roll_out(
        &self,
        planned: &Planned<'_>,
        batches: &Batches,
        confirmed: bool,
        reporter: &dyn Reporter,
    ) -> Result<()> {
        let mut facts = FleetFacts::default();
        let end = self
            .with_request(planned, reporter, |request| Ok(request.roll_out(batches.size(), confirmed, &mut facts)?));
        if facts.is_agreed && facts.nodes.iter().all(|node| node.at(Stage::Prepare).any(|answer| answer.is_ok())) {
            let is_worker = |node: &NodeReport| node.summary().is_some_and(|summary| !summary.is_control_plane);
            facts.nodes.sort_by_key(is_worker);
            let cells = |node: &NodeReport| {
                let role = if is_worker(node) { "worker" } else { "control plane" };
                columns::row(&[&node.name, role, &NodeState::of(node).to_string()])
            };
            reporter
                .output(&format!("\n{}", columns::table(&["NODE", "ROLE", "STATE"], facts.nodes.iter().map(cells))));
        }
        end?;
        let hand_edits = facts.nodes.iter().filter_map(NodeReport::summary).map(|summary| summary.hand_edits).sum();
        if hand_edits > 0 {
            let kept = edits::counted(hand_edits);
            reporter.output(&format!(
                "{kept} kept: `drift --all-nodes` lists them, and --drop-hand-edits takes them out.\n"
            ));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct FleetStep {
    /// Only print the digest of this program's sources
    #[arg(long)]
    sources: bool,
    /// Answer one request, and end
    #[arg(long = kubewright_remote::ONE_REQUEST)]
    one_request: bool,
}

impl Run for FleetStep {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        if self.sources {
            invocation.terminal.output(&format!("{SOURCES}\n"));
            return Ok(ExitCode::SUCCESS);
        }
        if self.one_request {
            invocation.terminal.catch_interrupts()?;
            kubewright_remote::answer(invocation.terminal)?;
        } else {
            kubewright_remote::serve(SOURCES, invocation.terminal)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
