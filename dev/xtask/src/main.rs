//! The project's own chores: tests, the demo, the catalogue, benchmarks and packages.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this is a command-line program")]

mod bench;
mod catalog;
mod demo;
mod docs;
mod lab;
#[cfg(test)]
#[allow(clippy::unwrap_used, reason = "it holds only tests")]
mod layers;
mod package;
mod picture;
mod test;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Run the lints and the tests, on real nodes too (needs root)
    Test(test::Args),
    /// Build and change a throw-away cluster from one file (needs root)
    Demo(demo::Args),
    /// Time kubewright against stock kubeadm (needs root)
    Bench(bench::Args),
    /// Build the release archive and the Debian package
    Package(package::Args),
    /// Write docs/rules.md from the text beside each rule, and docs/commands.md from the help
    Docs(workspace::Binary),
    /// Measure the real binaries and rewrite the embedded catalogue (needs root)
    Catalog(catalog::Args),
    /// Use the test nodes by hand (needs root)
    #[command(subcommand)]
    Lab(lab::Command),
    #[command(name = bench::SIMULATE, hide = true)]
    Simulate { hosts: usize },
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Test(args) => test::run(&args),
        Task::Demo(args) => demo::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Package(args) => package::run(&args),
        Task::Docs(binary) => docs::run(&binary),
        Task::Catalog(args) => catalog::run(&args),
        Task::Lab(command) => lab::run(command),
        Task::Simulate { hosts } => bench::simulate(hosts),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
