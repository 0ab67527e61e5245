//! The checkout, and running its tools with their output on the terminal.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use kubewright_lab::{Lab, Output, Release};
use serde_json::Value;

/// The top of the checkout.
pub fn root() -> Result<PathBuf> {
    folder("workspace_root")
}

/// Cargo's target folder.
pub fn target() -> Result<PathBuf> {
    folder("target_directory")
}

fn folder(key: &str) -> Result<PathBuf> {
    let mut command = cargo("metadata --no-deps --format-version 1");
    let metadata: Value = serde_json::from_str(&Output::capture(&mut command, "cargo metadata", b"")?.ok()?)?;
    Ok(metadata[key].as_str().with_context(|| format!("cargo metadata gives no {key}"))?.into())
}

/// A cargo command, from words parted by spaces.
pub fn cargo(words: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(words.split(' '));
    // Cargo gave xtask these. Build scripts watch some of them, and would run again for each change.
    let inherited = ["CARGO_PKG_", "CARGO_MANIFEST_"];
    for (name, _) in env::vars_os().filter(|(name, _)| inherited.iter().any(|p| name.to_string_lossy().starts_with(p)))
    {
        command.env_remove(name);
    }
    command
}

/// Runs a command that must succeed.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}

/// Announces the next piece of work.
pub fn step(title: &str) {
    eprintln!("==> {title}");
}

/// Builds what nodes of a release need, saying so because the first time is slow.
pub fn prepare(lab: &Lab, release: Release) -> Result<()> {
    step(&format!("preparing nodes of Kubernetes {release} (a few minutes the first time)"));
    lab.prepare(release).map(drop)
}

/// The kubewright that a task works with.
#[derive(clap::Args)]
pub struct Binary {
    /// Use this kubewright rather than building one
    #[arg(long, value_name = "FILE", env = "KUBEWRIGHT_BIN")]
    binary: Option<PathBuf>,
}

impl Binary {
    /// The given program, or a fresh debug build.
    pub fn debug(&self) -> Result<PathBuf> {
        self.or_build("dev", "debug")
    }

    /// The given program, or a fresh optimised build.
    pub fn release(&self) -> Result<PathBuf> {
        self.or_build("release", "release")
    }

    fn or_build(&self, profile: &str, folder: &str) -> Result<PathBuf> {
        if let Some(binary) = &self.binary {
            return binary.canonicalize().with_context(|| format!("cannot find {}", binary.display()));
        }
        step("building kubewright");
        run(&mut cargo(&format!("build --locked --workspace --bin kubewright --profile {profile}")))?;
        Ok(target()?.join(folder).join("kubewright"))
    }
}
