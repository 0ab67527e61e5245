//! `drift`.

use std::process::ExitCode;

use anyhow::Result;
use kubewright_agent::local;
use kubewright_agent::probes::{Connected, observe_node};
use kubewright_model::Reporter;
use kubewright_planner::drift;

use crate::cli::{Invocation, Run};
use crate::output::Format;

#[derive(clap::Args)]
pub struct Drift {
    #[command(flatten)]
    format: Format,
}

impl Run for Drift {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let show = |report: &drift::Report| {
            self.format.render(report, || report.to_string()).map(|it| invocation.terminal.output(&it))
        };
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
