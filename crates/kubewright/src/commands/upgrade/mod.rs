//! `upgrade`.

mod apply;
mod plan;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use kubewright_agent::access::use_kubeconfig;
use kubewright_agent::input::{Input, resolve_label};
use kubewright_agent::probes::Connected;
use kubewright_agent::upgrade::{diff, read_config};
use kubewright_config::{Doc, Kind, UpgradeConfiguration};
use kubewright_model::Reporter;
use kubewright_planner::upgrade::Options;
use serde::Serialize;

use crate::cli::{Invocation, Phases, Run};

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Upgrade {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the versions that the cluster can move to, and check its config against them
    Plan(plan::Plan),
    /// Show how this node's manifests would change
    Diff(Diff),
    /// Upgrade the first control plane, or with --all-nodes the whole cluster
    Apply(Phases<apply::Apply>),
    /// Bring another node to the cluster's version
    Node(Phases<apply::Node>),
}

impl Run for Upgrade {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        match self.command {
            Command::Plan(plan) => plan.run(invocation),
            Command::Diff(diff) => diff.run(invocation),
            Command::Apply(Phases { flags, selection }) => flags.run(&selection, invocation),
            Command::Node(Phases { flags, selection }) => flags.run(&selection, invocation),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The flags of every subcommand.
#[derive(clap::Args)]
struct Sources {
    /// A file with an UpgradeConfiguration
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The kubeconfig with which to reach the cluster [default: admin.conf, or on a worker kubelet.conf]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<String>,
}

impl Sources {
    fn load(&self) -> Result<Layers> {
        self.kubeconfig.iter().for_each(|path| use_kubeconfig(path));
        Ok(Layers(Input::load(self.config.as_deref())?))
    }
}

/// The config file, with flags laid over it.
struct Layers(Input);

impl Layers {
    fn set(mut self, flag: &str, path: &'static str, value: Option<impl Serialize>) -> Self {
        self.0.set(flag, Kind::Upgrade, path, value);
        self
    }

    fn read(&self, ignored: &[String], invocation: &Invocation<'_>) -> Result<Doc<UpgradeConfiguration>> {
        Ok(read_config(&self.0, ignored, invocation.as_kubeadm, invocation.terminal)?)
    }
}

/// Adds what no config holds. The flag's checks are ignored beside the config's, not in their place.
fn with_invocation(mut options: Options, ignored: &[String], invocation: &Invocation<'_>) -> Options {
    options.terms.ignored.extend_from_slice(ignored);
    options.terms.as_kubeadm = invocation.as_kubeadm;
    options
}

#[derive(clap::Args)]
struct Diff {
    /// The target [default: the cluster's stored version]
    #[arg(value_name = "VERSION")]
    target: Option<String>,
    #[command(flatten)]
    sources: Sources,
    /// How many lines to show around each change [default: 3]
    #[arg(long, short, value_name = "N")]
    context_lines: Option<usize>,
}

impl Diff {
    fn run(self, invocation: &Invocation<'_>) -> Result<()> {
        let config =
            self.sources.load()?.set("version", "diff.kubernetesVersion", self.target).read(&[], invocation)?;
        let configured = usize::try_from(config.diff.context_lines).ok().filter(|lines| *lines > 0);
        let (options, context) = (
            Options::of_diff(&config, &|label| resolve_label(label, invocation.terminal))?,
            self.context_lines.or(configured).unwrap_or(3),
        );
        invocation.terminal.output(&diff(&Connected::observe()?, &options, context, invocation.terminal)?);
        Ok(())
    }
}
