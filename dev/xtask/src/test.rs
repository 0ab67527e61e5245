//! `cargo xtask test`: everything that CI runs.

use std::process::Command;

use anyhow::{Context, Result};
use kubewright_lab::{Lab, Release, require_program};

use crate::workspace::{self, cargo, step};

const SHELL_SCRIPTS: [&str; 12] = [
    ".cargo/link-statically",
    ".ci/run",
    "crates/fleet/src/start.sh",
    "dev/acceptance/tests/differential/fill-mirror.sh",
    "dev/acceptance/tests/scenarios/inventory/site.sh",
    "dev/acceptance/tests/scenarios/neighbours/crictl.sh",
    "crates/kubewright/tests/kubelet-1.30.sh",
    "dev/lab/scripts/emulator.sh",
    "dev/lab/scripts/machines.sh",
    "dev/lab/scripts/rootfs.sh",
    "dev/xtask/src/bench/by-hand.sh",
    "fuzz/run",
];

#[derive(clap::Args)]
pub struct Args {
    /// Run the long scenarios instead
    #[arg(long)]
    long: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if args.long {
        return acceptance(&Release::ALL, &["scenarios"]);
    }
    lint()?;
    cargo_step("unit tests", "test --locked --workspace")?;
    acceptance(&[Release::NEWEST], &["differential", "smoke"])
}

fn lint() -> Result<()> {
    cargo_step("formatting", "fmt --all --check")?;
    cargo_step("clippy", "clippy --locked --workspace --all-targets -- -D warnings")?;
    cargo_step("check", "check --locked --workspace")?;
    step("shellcheck");
    require_program("shellcheck", "shellcheck")?;
    workspace::run(Command::new("shellcheck").current_dir(workspace::root()?).args(SHELL_SCRIPTS))
}

fn acceptance(node_releases: &[Release], suites: &[&str]) -> Result<()> {
    cargo_step("building the programs", "build --locked --workspace")?;
    let lab = Lab::open()?;
    node_releases.iter().try_for_each(|release| workspace::prepare(&lab, *release))?;
    suites.iter().try_for_each(|suite| {
        cargo_step(&format!("{suite} tests"), &format!("test --locked --workspace --test {suite} -- --ignored"))
    })
}

fn cargo_step(title: &str, words: &str) -> Result<()> {
    step(title);
    workspace::run(&mut cargo(words)).with_context(|| format!("{title} failed (`cargo {words}`)"))
}
