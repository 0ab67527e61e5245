//! The `kubewright` program: arguments, output and exit codes. The work is done in the libraries.

mod cli;
mod commands;
mod output;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::main(std::env::args_os().collect())
}
