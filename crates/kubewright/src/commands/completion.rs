//! `completion SHELL`.

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;
use kubewright_model::Reporter;

use crate::cli::{self, Invocation, Run};

#[derive(clap::Args)]
#[command(after_help = "For the current shell: source <(kubewright completion bash)")]
pub struct Completion {
    /// The shell to write the script for
    shell: Shell,
}

impl Run for Completion {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (program, mut script) = (invocation.program(), Vec::new());
        clap_complete::generate(self.shell, &mut cli::tree(program), program, &mut script);
        invocation.terminal.output(&String::from_utf8(script)?);
        Ok(ExitCode::SUCCESS)
    }
}
