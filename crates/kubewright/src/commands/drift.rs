//! `drift`.

use std::process::ExitCode;

use anyhow::Result;
use kubewright_agent::probes::Connected;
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
        let report = drift::find(&*Connected::observe()?)?;
        invocation.terminal.output(&self.format.render(&report, || report.to_string())?);
        Ok(ExitCode::from(u8::from(!report.is_clean())))
    }
}
