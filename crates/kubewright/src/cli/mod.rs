//! From the command line to one command, and from its result to an exit code.

mod invocation;
mod phases;
mod table;
mod words;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{Arg, ArgMatches, Command, value_parser};

pub use invocation::Invocation;
pub use phases::{Phases, Workflow};
pub use table::{Row, Run};
pub use words::{feature_gates, one_of};

use crate::commands::COMMANDS;
use crate::output::Terminal;

/// The name of the link through which other tools run kubewright.
const KUBEADM: &str = "kubeadm";
/// The commands that say which program they are when run as [`KUBEADM`]. Callers parse the output of the others.
const ANNOUNCED: [&str; 4] = ["init", "join", "upgrade", "reset"];

/// Runs the program. `words` starts with the name that it was run by.
pub fn main(mut words: Vec<OsString>) -> ExitCode {
    let as_kubeadm = words.first().and_then(|path| Path::new(path).file_name()).is_some_and(|name| name == KUBEADM);
    let name = if as_kubeadm { KUBEADM } else { "kubewright" };
    words.drain(..words.len().min(1));
    // Building every command's arguments would cost `check` a good part of its time.
    let named = |row: &Row| words.iter().any(|word| row.is_called(word));
    let tree = words::with_go_flags(tree_of(name, named), &words);
    let words = words::subcommands_first(&tree, words);
    let row = COMMANDS.iter().find(|row| words.first().is_some_and(|word| row.is_called(word)));
    let failure = ExitCode::from(row.map_or(1, |row| row.failure_code));
    let matches = match tree.no_binary_name(true).try_get_matches_from(words) {
        Ok(matches) => matches,
        Err(error) => {
            // With a closed pipe there is nobody to tell.
            let _ = error.print();
            return if error.use_stderr() { failure } else { ExitCode::SUCCESS };
        }
    };
    let terminal = Terminal::new(matches.get_one("v").is_some_and(|level: &i32| *level > 0));
    let result = run(row, &matches, &terminal, as_kubeadm).and_then(|code| terminal.finish().map(|()| code));
    result.unwrap_or_else(|error| {
        terminal.error(&error);
        failure
    })
}

fn run(row: Option<&Row>, matches: &ArgMatches, terminal: &Terminal, as_kubeadm: bool) -> Result<ExitCode> {
    let (row, (_, own)) = row.zip(matches.subcommand()).context("no command was given")?;
    if as_kubeadm && ANNOUNCED.contains(&row.name) {
        terminal.to_stderr(concat!("kubewright v", env!("CARGO_PKG_VERSION"), " is running as kubeadm\n"));
    }
    if matches.contains_id("vmodule") {
        bail!("--vmodule names kubeadm's source files, which kubewright does not have; use --v");
    }
    if let Some(root) = matches.get_one::<PathBuf>("rootfs") {
        std::os::unix::fs::chroot(root)
            .and_then(|()| std::env::set_current_dir("/"))
            .with_context(|| format!("cannot enter --rootfs {}", root.display()))?;
    }
    crate::commands::catalog::install_learned(terminal);
    (row.run)(&Invocation { terminal, as_kubeadm, matches: own })
}

/// The whole command tree, for completions and manual pages.
pub fn tree(name: &'static str) -> Command {
    words::with_go_flags(tree_of(name, |_| true), &[])
}

fn tree_of(name: &'static str, in_full: impl Fn(&Row) -> bool) -> Command {
    let global = |name: &'static str, value: &'static str| {
        Arg::new(name).long(name).value_name(value).global(true).help_heading("Global options")
    };
    Command::new(name)
        .bin_name(name)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args_override_self(true)
        .max_term_width(120)
        .arg(
            global("v", "LEVEL")
                .short('v')
                .value_parser(value_parser!(i32))
                .help("Above 0, say more on standard error"),
        )
        .arg(global("vmodule", "LIST").hide(true))
        .arg(global("rootfs", "DIR").value_parser(value_parser!(PathBuf)).help("Change root to this folder first"))
        .subcommands(COMMANDS.iter().map(|row| {
            let command = Command::new(row.name).aliases(row.alias).hide(row.is_hidden);
            if in_full(row) { (row.arguments)(command) } else { command }.about(row.about)
        }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tree_is_consistent() {
        super::tree("kubewright").debug_assert();
    }
}
