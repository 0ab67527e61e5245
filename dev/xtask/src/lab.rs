//! `cargo xtask lab`: test nodes for use by hand.

use std::os::unix::process::CommandExt;

use anyhow::Result;
use kubewright_lab::{CONFIG, Cluster, Config, Lab, Release};

use crate::workspace::{self, Binary, step};

pub const KEPT_HINT: &str = "`cargo xtask lab run 1` opens a shell; tests wait until `cargo xtask lab down`";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Boot nodes and leave them running, with a config for `init` at /root/cluster.yaml on the first
    Up {
        /// How many nodes
        #[arg(default_value_t = 1)]
        count: usize,
        /// The Kubernetes release
        #[arg(long, default_value_t = Release::NEWEST)]
        release: Release,
        #[command(flatten)]
        binary: Binary,
    },
    /// Run a command on a node
    Run {
        /// The node's number
        node: usize,
        /// The program
        #[arg(default_value = "bash")]
        program: String,
        /// Its arguments
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Take down the nodes that `up` booted
    Down,
    /// Fill the cache ahead of time
    Prepare {
        /// The Kubernetes releases
        #[arg(default_values_t = Release::ALL)]
        releases: Vec<Release>,
    },
}

pub fn run(command: Command) -> Result<()> {
    let lab = Lab::open()?;
    match command {
        Command::Up { count, release, binary } => {
            workspace::prepare(&lab, release)?;
            let cluster = boot(&lab.with_kubewright(binary.debug()?), count, release)?;
            cluster.node(1).write(CONFIG, Config::new(release).to_yaml()?)?;
            step(KEPT_HINT);
            cluster.keep()
        }
        Command::Run { node, program, args } => Err(lab.kept_node(node)?.command(&program)?.args(args).exec().into()),
        Command::Down => lab.take_down_kept(),
        Command::Prepare { releases } => releases.into_iter().try_for_each(|release| workspace::prepare(&lab, release)),
    }
}

/// Boots nodes, saying why that may take a while.
pub fn boot(lab: &Lab, count: usize, release: Release) -> Result<Cluster> {
    step("booting, once no other test nodes are up");
    lab.cluster(count, release)
}
