//! `node remove`.

use std::process::ExitCode;

use anyhow::Result;
use kubewright_fleet::removal::{self, Removal};
use kubewright_model::Reporter;

use super::hosts::Target;
use crate::cli::{Invocation, Run};

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Node {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Drain a node, take it out of etcd, reset it and delete its Node
    Remove(Remove),
}

#[derive(clap::Args)]
struct Remove {
    /// The name of its Node
    name: String,
    /// Do without the host, after making sure that it does not answer
    #[arg(long)]
    dead: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Rules whose refusals stop nothing, such as drain-loses-data
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ignore_preflight_errors: Vec<String>,
    #[command(flatten)]
    target: Target,
}

impl Run for Node {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (Command::Remove(remove), terminal) = (self.command, invocation.terminal);
        let ((roster, described), access) = (remove.target.find(false, terminal)?, &remove.target.access);
        let (name, ssh) = (&remove.name.to_lowercase(), access.with_user(roster.ssh.clone()));
        let removal = Removal {
            name,
            is_dead: remove.dead,
            confirmed: remove.yes,
            ignored: &remove.ignore_preflight_errors,
            ssh,
        };
        terminal.catch_interrupts()?;
        access.operate(roster, terminal, |operator| Ok(removal::remove(operator, &removal)?))?;
        terminal.step("remove", &format!("{name} is no longer a node of the cluster"));
        if described.is_some_and(|described| described.inventory.hosts.iter().any(|host| host.name == *name)) {
            terminal.step("remove", "It is still in the Inventory, so the next `apply` joins the host at its address");
        }
        Ok(ExitCode::SUCCESS)
    }
}
