//! `--all-nodes`, which `apply` and `upgrade apply` share, and the hidden command that it runs on the other nodes.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Context, Result};
use kubewright_agent::probes::Connected;
use kubewright_config::Documents;
use kubewright_fleet::{Options, Row, Task};
use kubewright_host::disk;
use kubewright_model::Reporter;
use kubewright_planner::edits;
use kubewright_planner::plan::Plan;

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
    /// Carries out `own` here and `task` elsewhere, and says where each node stands.
    pub fn roll_out(
        &self,
        seen: &Connected,
        own: &Plan,
        documents: &Documents,
        task: &Task,
        confirmed: bool,
        reporter: &dyn Reporter,
    ) -> Result<()> {
        let options =
            Options { ssh_user: self.ssh_user.clone(), batch_size: self.batch_size, confirmed, sources: SOURCES };
        let rollout = kubewright_fleet::roll_out(seen, own, documents, task, &options, reporter)?;
        let cells = |row: &Row| {
            let role = if row.is_control_plane { "control plane" } else { "worker" };
            columns::row(&[&row.node, role, &row.standing.to_string()])
        };
        let table = columns::table(&["NODE", "ROLE", "STATE"], rollout.rows.iter().map(cells));
        reporter.output(&format!("\n{table}"));
        rollout.end?;
        if rollout.hand_edits > 0 {
            let kept = edits::counted(rollout.hand_edits);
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
        kubewright_fleet::serve(&request, invocation.terminal)?;
        Ok(ExitCode::SUCCESS)
    }
}
