//! `config print|validate|migrate|images|schema|export`.

mod defaults;
mod export;
mod images;
mod migrate;
mod schema;
mod validate;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::cli::{Invocation, Run};

#[derive(clap::Args)]
pub struct Config {
    /// For `config images`: take the configuration from this kubeconfig's cluster
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a command's default configuration
    #[command(subcommand)]
    Print(defaults::Print),
    /// Validate a file as kubeadm does; `check` finds much more
    Validate(validate::Validate),
    /// Convert a file to the newest API version
    Migrate(migrate::Migrate),
    /// List or pull the images of a control plane
    #[command(subcommand)]
    Images(images::Images),
    /// Print a JSON Schema of every kind of document, for editors
    Schema(schema::Schema),
    /// Write a running cluster as a folder with its config, Inventory, files and patches
    Export(export::Export),
}

impl Run for Config {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        match (self.action, self.kubeconfig) {
            (Action::Images(images), kubeconfig) => images.run(kubeconfig.as_deref(), invocation)?,
            (_, Some(_)) => bail!("--kubeconfig does nothing here, so leave it out"),
            (Action::Print(print), None) => print.run(invocation.terminal)?,
            (Action::Validate(validate), None) => validate.run(invocation.terminal)?,
            (Action::Schema(schema), None) => schema.run(invocation.terminal)?,
            (Action::Export(export), None) => export.run(invocation.terminal)?,
            (Action::Migrate(migrate), None) => migrate.run(invocation.terminal)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Documents as the text of one file.
fn to_file(documents: &[Value]) -> Result<String> {
    Ok(documents.iter().map(kubewright_yaml::to_yaml).collect::<Result<Vec<_>, _>>()?.join("---\n"))
}
