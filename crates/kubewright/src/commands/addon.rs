//! `addon`.

use std::process::ExitCode;

use anyhow::Result;
use kubewright_agent::apply;
use kubewright_agent::probes::Connected;
use kubewright_config::Documents;
use kubewright_model::Reporter;
use kubewright_planner::addons::{Addon, Survey};
use kubewright_planner::{transfer, upgrade};

use crate::cli::{Invocation, Run, one_of};
use crate::output::columns;

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Addons {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say who manages CoreDNS and kube-proxy
    List,
    /// Stop managing an addon, and have stock kubeadm keep off it too
    HandOver(Transfer),
    /// Install kubeadm's addon, or manage the one that is there
    TakeBack(Transfer),
}

#[derive(clap::Args)]
struct Transfer {
    #[arg(value_parser = one_of(&Addon::ALL, Addon::name))]
    name: Addon,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Run for Addons {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        match self.command {
            Command::List => list(invocation.terminal),
            Command::HandOver(flags) => flags.run(transfer::hand_over, invocation),
            Command::TakeBack(flags) => flags.run(transfer::take_back, invocation),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Transfer {
    fn run(self, plan: transfer::Planner, invocation: &Invocation<'_>) -> Result<()> {
        let terminal = invocation.terminal;
        terminal.catch_interrupts()?;
        let (_lock, seen) = apply::begin_and_observe(terminal)?;
        upgrade::require_control_plane(&seen, "addon")?;
        let plan = plan(&seen, &seen.api, self.name)?;
        if !plan.has_effect() {
            terminal.output(&plan.report().to_string());
        }
        Ok(apply::propose(&seen, &plan, &Documents::default(), ("Go on?", self.yes), terminal)?)
    }
}

fn list(reporter: &dyn Reporter) -> Result<()> {
    let seen = Connected::observe()?;
    upgrade::require_control_plane(&seen, "addon")?;
    let mut rows = Vec::new();
    for addon in Addon::ALL {
        let survey =
            Survey::read(&seen.api, addon, &addon.objects(&seen.shared()).map_err(kubewright_model::Error::from)?)?;
        let state = survey.owner(&seen.stored.cluster).describe(addon);
        rows.push(columns::row(&[addon.name(), survey.image().unwrap_or("-"), &state]));
    }
    reporter.output(&columns::table(&["ADDON", "IMAGE", "STATE"], rows));
    Ok(())
}
