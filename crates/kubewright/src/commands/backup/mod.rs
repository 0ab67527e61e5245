//! `backup`.

mod create;
mod list;
mod restore;
mod schedule;

use std::process::ExitCode;

use anyhow::Result;

pub use schedule::Upkeep;

use crate::cli::{Invocation, Run};

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Backup {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write one archive with etcd's data, the keys and the config, and prove that it can be restored
    Create(create::Create),
    /// Show each backup's age, size, version and proof
    List(list::List),
    /// Have an API server in a sandbox read everything in a backup
    Verify(restore::Verify),
    /// Have the control planes make backups by a timer
    Schedule(schedule::Schedule),
    /// Bring the control planes back from a backup, onto bare hosts too
    Restore(restore::Restore),
}

impl Run for Backup {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let terminal = invocation.terminal;
        terminal.catch_interrupts()?;
        match self.command {
            Command::Create(create) => create.run(terminal),
            Command::List(list) => list.run(terminal),
            Command::Verify(verify) => verify.run(terminal),
            Command::Schedule(schedule) => schedule.run(terminal),
            Command::Restore(restore) => restore.run(terminal),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
