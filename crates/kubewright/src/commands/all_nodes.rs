//! `--all-nodes`, which `apply` and `upgrade apply` share, and the hidden command that it runs on the other nodes.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Context, Result};
use kubewright_agent::probes::Connected;
use kubewright_agent::rollout::{self, Request};
use kubewright_finding::Source;
use kubewright_fleet::NodeState;
use kubewright_host::disk;
use kubewright_model::Reporter;
use kubewright_planner::desired::Desired;
use kubewright_planner::edits;
use kubewright_planner::plan::Plan;
use kubewright_planner::procedure::{FleetFacts, NodeReport, Stage, Task};

use crate::cli::{Invocation, Run};
use crate::output::columns;

const SOURCES: &str = env!("KUBEWRIGHT_SOURCES");

#[derive(clap::Args)]
pub struct AllNodes {
    /// Check every node, then change them one after another, over ssh
    #[arg(long)]
    pub all_nodes: bool,
    /// The login on the other nodes [default: the ssh config's]
    #[arg(long, value_name = "NAME", requires = "all_nodes")]
    ssh_user: Option<String>,
    /// How many workers change at once
    #[arg(long, value_name = "N", default_value = "5", requires = "all_nodes")]
    batch_size: NonZeroUsize,
}

impl AllNodes {
    /// Carries out `plan` here and the same change elsewhere, and says where each node stands.
    pub fn roll_out(
        &self,
        seen: &Connected,
        (desired, config): (&Desired, Option<&Source>),
        plan: &Plan,
        confirmed: bool,
        reporter: &dyn Reporter,
    ) -> Result<()> {
        let (task, ssh_user, mut facts) =
            (Task::new(config, &desired.terms), self.ssh_user.as_deref(), FleetFacts::default());
        let request =
            Request { seen, desired, plan, task, ssh_user, batch_size: self.batch_size, confirmed, sources: SOURCES };
        let end = rollout::roll_out(&request, &mut facts, reporter);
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
                "{kept} kept: `drift` on each node lists them, and --drop-hand-edits takes them out.\n"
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
}

impl Run for FleetStep {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        if self.sources {
            invocation.terminal.output(&format!("{SOURCES}\n"));
            return Ok(ExitCode::SUCCESS);
        }
        let request =
            disk::read_stream(std::io::stdin(), 2 * disk::MAX_FILE_SIZE).context("cannot read the request")?;
        invocation.terminal.catch_interrupts()?;
        kubewright_fleet::serve(&request, invocation.terminal, rollout::perform)?;
        Ok(ExitCode::SUCCESS)
    }
}
