//! `etcd`.

use std::process::ExitCode;

use anyhow::Result;
use kubewright_fleet::members;
use kubewright_fleet::restore::{self, Options};
use kubewright_model::Reporter;

use super::hosts::Target;
use crate::cli::{Invocation, Run};

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Etcd {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Restore service after the loss of quorum, from the most advanced survivor
    Recover(Flags),
    /// Drop the history, give each member's free space back, and clear NOSPACE
    Defrag(Flags),
}

#[derive(clap::Args)]
struct Flags {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    target: Target,
}

impl Run for Etcd {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (terminal, Command::Recover(flags) | Command::Defrag(flags)) = (invocation.terminal, &self.command);
        let (roster, _) = flags.target.find(false, terminal)?;
        terminal.catch_interrupts()?;
        flags.target.access.operate(roster, terminal, |operator| {
            if let Command::Defrag(_) = self.command {
                return Ok(members::defragment(operator, flags.yes)?);
            }
            let now = jiff::Timestamp::now();
            let options = Options { confirmed: flags.yes, skips_proof: false, dead: &[], is_etcd_restored: false, wanted: None, now };
            restore::recover(operator, options)?;
            terminal.step("restore", "etcd serves again. `apply` takes back a lost control plane that returns, and `node remove --dead` removes one");
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
