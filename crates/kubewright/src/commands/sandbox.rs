//! The hidden command that runs inside a rehearsal's sandbox.

use std::process::ExitCode;

use anyhow::Result;
use kubewright_agent::sandbox::{self, Part};

use crate::cli::{Invocation, Run};

#[derive(clap::Args)]
pub struct Sandbox {
    /// What this process is there
    #[arg(value_parser = ["first", "enter", "hold"])]
    part: String,
}

impl Run for Sandbox {
    fn run(self, _: &Invocation<'_>) -> Result<ExitCode> {
        sandbox::play(match self.part.as_str() {
            "first" => Part::First,
            "enter" => Part::Enter,
            _ => Part::Hold,
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
