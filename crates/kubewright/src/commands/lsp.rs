//! `lsp`: the language server, on standard input and output.

use std::io::{self, BufReader, BufWriter, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kubewright_lsp::Ending;

use super::check::InEditor;
use crate::cli::{Invocation, Run};

#[derive(clap::Args)]
pub struct Lsp {
    /// Changes nothing: some editors pass it to every server
    #[arg(long)]
    stdio: bool,
}

impl Run for Lsp {
    fn run(self, _: &Invocation<'_>) -> Result<ExitCode> {
        ensure!(
            !io::stdin().is_terminal(),
            "this command is for an editor to start; `check` is the one for a terminal"
        );
        // Editors keep standard error in a log, and a panic's message may quote the text.
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(io::stderr(), "error: kubewright failed at {place}; please report that");
        }));
        let ending = kubewright_lsp::serve(BufReader::new(io::stdin()), &mut BufWriter::new(io::stdout()), &InEditor)?;
        Ok(if ending == Ending::AfterShutdown { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
