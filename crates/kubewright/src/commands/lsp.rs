//! `lsp`: the language server, on standard input and output.

use std::io::{self, BufReader, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use kubewright_catalog::Minor;
use kubewright_check::Options;
use kubewright_finding::{Finding, Source};
use kubewright_lsp::{Checker, Ending, OpenFile};

use crate::cli::{Invocation, Run};
use crate::output::redact;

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
        let ending = kubewright_lsp::serve(BufReader::new(io::stdin()), &mut BufWriter::new(io::stdout()), &Check)?;
        Ok(if ending == Ending::AfterShutdown { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

struct Check;

impl Checker for Check {
    fn check(&self, file: OpenFile<'_>) -> Result<Vec<Finding>, String> {
        if !kubewright_check::is_relevant(file.source) {
            return Ok(Vec::new());
        }
        if file.source.text().len() as u64 > Source::MAX_BYTES {
            return Err(format!("the file is larger than the limit of {} MiB; split it", Source::MAX_BYTES >> 20));
        }
        Ok(kubewright_check::check(file.source, &Options::default()))
    }

    fn fix(&self, file: OpenFile<'_>) -> Option<Arc<Source>> {
        Some(kubewright_check::fix(file.source, &Options::default()).source)
    }

    fn project_release(&self, _: &Path) -> Option<Minor> {
        None
    }

    fn redact(&self, message: &str) -> String {
        redact::message(message)
    }
}
