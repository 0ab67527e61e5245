//! `drift`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use kubewright_agent::local;
use kubewright_agent::probes::{Connected, observe_node};
use kubewright_fleet::{Operator, inspect};
use kubewright_model::Reporter;
use kubewright_planner::desired::Terms;
use kubewright_planner::drift;

use super::hosts::Target;
use crate::cli::{Invocation, Run};
use crate::output::Format;

#[derive(clap::Args)]
pub struct Drift {
    /// Cover every node of this control plane's cluster, over ssh
    #[arg(long)]
    all_nodes: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

impl Run for Drift {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let show = |report: &drift::Report| {
            self.format.render(report, || report.to_string()).map(|it| invocation.terminal.output(&it))
        };
        if self.all_nodes || self.target.config.is_some() {
            let (roster, described) = self.target.find(false, invocation.terminal)?;
            let wanted = described.map(|described| described.wanted(&Terms::of_apply())).transpose()?;
            let look = |operator: &mut Operator<'_>| Ok(inspect::drift(operator, wanted.as_ref()));
            let (report, is_whole) = self.target.access.operate(roster, invocation.terminal, look)?;
            show(&report)?;
            return Ok(ExitCode::from(if is_whole { u8::from(!report.is_clean()) } else { 2 }));
        }
        ensure!(!self.target.access.is_given(), "--ssh-user and --program need --all-nodes or --config");
        let seen = Connected::observe().inspect_err(|_| drop(on_this_node().map(|report| show(&report))))?;
        let report = drift::find(&seen, &seen.probes)?;
        show(&report)?;
        Ok(ExitCode::from(u8::from(!report.is_clean())))
    }
}

/// What can be said with no cluster to ask.
fn on_this_node() -> kubewright_model::Result<drift::Report> {
    let name = local::name()?;
    drift::on_node_alone(&name, &observe_node(&name, &local::cri_socket()?)?)
}
