//! `manual DIR`: the manual pages, for packagers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Arg, Command};
use clap_mangen::Man;
use kubewright_model::Reporter;

use crate::cli::{self, Invocation, Run};

#[derive(clap::Args)]
pub struct Manual {
    /// The folder for the pages, such as /usr/local/share/man/man1
    #[arg(required_unless_present = "markdown")]
    folder: Option<PathBuf>,
    /// Print the command reference instead
    #[arg(long, hide = true)]
    markdown: bool,
}

impl Run for Manual {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        match self.folder {
            Some(folder) => fs::create_dir_all(&folder)
                .and_then(|()| write_pages(&documented(), &folder))
                .with_context(|| format!("cannot write the pages to {}", folder.display()))?,
            None => invocation.terminal.output(&reference()),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn documented() -> Command {
    let mut tree = without_single_phases(cli::tree("kubewright")).disable_help_subcommand(true).term_width(116);
    tree.build();
    tree
}

fn reference() -> String {
    let introduction = "# Commands\n\n<!-- Written by `cargo xtask docs`, from the help. -->\n\n\
        `--help` prints the same text. [output.md](output.md) has the exit codes and the formats.\n";
    introduction.to_owned() + &sections(&documented(), "kubewright")
}

/// The flags that every command takes stand only under the first.
fn sections(command: &Command, title: &str) -> String {
    let is_repeated = |flag: &Arg| title.contains(' ') && (flag.is_global_set() || flag.get_id() == "help");
    let help = command.clone().mut_args(|flag| if is_repeated(&flag) { flag.hide(true) } else { flag }).render_help();
    let lines: String = help.to_string().trim_end().lines().map(|line| format!("{}\n", line.trim_end())).collect();
    let below = command.get_subcommands().filter(|below| !below.is_hide_set() && below.get_name() != "phase");
    let below: String = below.map(|below| sections(below, &format!("{title} {}", below.get_name()))).collect();
    format!("\n## {title}\n\n```text\n{lines}```\n{below}")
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

/// It is also the snapshot of the help, which scripts rely on.
#[test]
fn the_command_reference_is_current() {
    assert!(include_str!("../../../../docs/commands.md") == reference(), "run `cargo xtask docs`");
}
