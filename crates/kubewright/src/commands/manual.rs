//! `manual DIR`: the manual pages, for packagers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Command;
use clap_mangen::Man;

use crate::cli::{self, Invocation, Run};

#[derive(clap::Args)]
pub struct Manual {
    /// The folder for the pages, such as /usr/local/share/man/man1
    folder: PathBuf,
}

impl Run for Manual {
    fn run(self, _: &Invocation<'_>) -> Result<ExitCode> {
        let mut tree = without_single_phases(cli::tree("kubewright")).disable_help_subcommand(true);
        tree.build();
        fs::create_dir_all(&self.folder)
            .and_then(|()| write_pages(&tree, &self.folder))
            .with_context(|| format!("cannot write the pages to {}", self.folder.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A phase takes its command's flags, and that command's page lists the phases.
fn without_single_phases(command: Command) -> Command {
    let is_phase = command.get_name() == "phase";
    command.mut_subcommands(|below| if is_phase { below.hide(true) } else { without_single_phases(below) })
}

fn write_pages(command: &Command, folder: &Path) -> std::io::Result<()> {
    Man::new(command.clone()).source(concat!("kubewright ", env!("CARGO_PKG_VERSION"))).generate_to(folder)?;
    command.get_subcommands().filter(|below| !below.is_hide_set()).try_for_each(|below| write_pages(below, folder))
}
