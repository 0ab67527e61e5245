//! Machines that carry the kubewright under test.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use kubewright_lab::{Cluster, Lab, Release, Sandbox};

/// A program of this workspace, from the target folder of the running test. A variable such as `KUBEWRIGHT_BIN`
/// or `KUBEWRIGHT_PV_LABELER_BIN` names another.
pub fn built_program(name: &str) -> Result<PathBuf> {
    let variable = format!("{}_BIN", name.to_uppercase().replace('-', "_"));
    let path = match env::var_os(&variable) {
        Some(path) => path.into(),
        None => env::current_exe()?.ancestors().nth(2).context("the test is in no target folder")?.join(name),
    };
    ensure!(path.is_file(), "{} is missing: run `cargo build --bin {name}`, or set {variable}", path.display());
    Ok(path)
}

/// The lab, with the kubewright under test on every machine.
pub fn lab() -> Result<Lab> {
    Ok(Lab::open()?.with_kubewright(built_program("kubewright")?))
}

/// A machine without services, with kubewright and a release's real programs.
pub fn sandbox(release: Release) -> Result<Sandbox> {
    lab()?.sandbox(release)
}

/// Runs a test on `count` fresh nodes. If it fails or panics, the nodes' logs are printed.
pub fn on_nodes(count: usize, release: Release, test: impl FnOnce(&Cluster) -> Result<()>) -> Result<()> {
    let cluster = lab()?.cluster(count, release)?;
    let mut witness = Witness { cluster: &cluster, passed: false };
    test(&cluster)?;
    witness.passed = true;
    Ok(())
}

struct Witness<'a> {
    cluster: &'a Cluster,
    passed: bool,
}

impl Drop for Witness<'_> {
    #[expect(clippy::print_stderr, reason = "the test runner shows this beside the failure")]
    fn drop(&mut self) {
        if !self.passed {
            eprintln!("{}", self.cluster.diagnostics());
        }
    }
}
