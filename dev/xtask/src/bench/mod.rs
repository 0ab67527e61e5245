//! `cargo xtask bench`: kubewright and stock kubeadm do each job in turn, and their medians are compared.

mod care;
mod checks;
mod edit;
mod inventory;
mod nodes;
mod report;
mod scale;

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use kubewright_lab::{Lab, Release};

use crate::workspace::{self, Binary, step};
use report::Row;
pub use scale::{COMMAND as SIMULATE, simulate};

#[derive(clap::Args)]
pub struct Args {
    /// The jobs to run [default: all]
    jobs: Vec<Job>,
    /// How often each program does each job
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Run one program alone, as when profiling
    #[arg(long, value_name = "PROGRAM")]
    only: Option<Tool>,
    #[command(flatten)]
    binary: Binary,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Job {
    /// `check` against `config validate`: time and memory for one file
    Check,
    /// The same for 1,000 files, and kubewright alone for 10,000
    CheckFolder,
    /// `lsp`'s findings after an edit to a file of 500 lines, against one `check` of it
    Edit,
    /// kubewright alone, on 1,000 and 10,000 files that must be put together first
    CheckRepository,
    /// `init`
    Init,
    /// `join` of a second control plane
    Join,
    /// `upgrade apply` on one node
    Upgrade,
    /// Against the same by hand: the time without an API while a flag changes, a restore, and a backup of 1 GiB
    Care,
    /// An `init` whose API server exits at start, until it gives up
    DeadApiServer,
    /// Three control planes and a worker from bare hosts, against kubeadm over ssh. Then `plan` against `ssh HOST true`
    Inventory,
    /// kubewright alone, on 500 and 5,000 simulated hosts
    Scale,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Tool {
    Kubewright,
    Kubeadm,
}

impl Tool {
    fn program(self) -> &'static str {
        match self {
            Self::Kubewright => "kubewright",
            Self::Kubeadm => "kubeadm",
        }
    }
}

impl Job {
    /// The job's figures, in the order in which [`Job::measure`] gives them.
    fn rows(self) -> Vec<Row> {
        match self {
            Self::Check => vec![Row::new("Check one file", "ms"), Row::new("Its peak memory", "MiB")],
            Self::CheckFolder => {
                vec![Row::new("Check 1,000 files", "s"), Row::new("Check 10,000 files, for each 1,000", "s")]
            }
            Self::Edit => edit::rows(),
            Self::CheckRepository => vec![
                Row::new("Check a repository of 1,000 files", "s"),
                Row::new("Of 10,000 files, for each 1,000", "s"),
            ],
            Self::Init => vec![Row::new("`init`", "s"), Row::new("Of that, Kubernetes' own start", "s")],
            Self::Join => vec![Row::new("Control-plane `join`", "s"), Row::new("Of that, Kubernetes' own start", "s")],
            Self::Upgrade => vec![Row::new("One-node upgrade", "s")],
            Self::Care => vec![
                Row::new("No API during a flag change", "s"),
                Row::new("Restore one node, until it serves", "s"),
                Row::new("Back up 1 GiB", "s"),
                Row::new("Its peak memory", "MiB"),
            ],
            Self::DeadApiServer => vec![Row::new("Report a dead API server", "s")],
            Self::Inventory => vec![Row::new("Build four bare hosts", "s"), Row::new("An empty `plan` of them", "s")],
            Self::Scale => scale::rows(),
        }
    }

    fn measure(self, lab: &Lab, kubewright: &Path, tool: Tool) -> Result<Vec<f64>> {
        let on_nodes = |job: nodes::Job| nodes::measure(lab, tool, job);
        match self {
            Self::Check => checks::one_file(lab, tool),
            Self::CheckFolder => checks::folder(lab, tool),
            Self::Edit | Self::Scale if tool == Tool::Kubeadm => Ok(Vec::new()),
            Self::Edit => edit::measure(kubewright),
            Self::CheckRepository => checks::repository(lab, tool),
            Self::Init => on_nodes(nodes::INIT),
            Self::Join => on_nodes(nodes::JOIN),
            Self::Upgrade => on_nodes(nodes::UPGRADE),
            Self::Care => on_nodes(nodes::CARE),
            Self::DeadApiServer => on_nodes(nodes::DEAD_API_SERVER),
            Self::Inventory => inventory::measure(lab, tool),
            Self::Scale => scale::measure(),
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let kubewright = args.binary.release()?;
    let lab = Lab::open()?.with_kubewright(&kubewright);
    workspace::prepare(&lab, Release::NEWEST)?;
    let mut rows = Vec::new();
    let jobs = if args.jobs.is_empty() { Job::value_variants() } else { &args.jobs };
    let result = jobs.iter().try_for_each(|job| compare(&lab, &kubewright, *job, args).map(|done| rows.extend(done)));
    // What was measured before a failure took too long to throw away.
    print!("{}", report::table(&rows));
    result
}

fn compare(lab: &Lab, kubewright: &Path, job: Job, args: &Args) -> Result<Vec<Row>> {
    let mut rows = job.rows();
    let mut tools = args.only.map_or_else(|| vec![Tool::Kubeadm, Tool::Kubewright], |tool| vec![tool]);
    for run in 1..=args.runs {
        for &tool in &tools {
            let title = format!("{job:?}, run {run}, {}", tool.program());
            let figures = job.measure(lab, kubewright, tool).with_context(|| format!("{title} failed"))?;
            step(&format!("{title}: {figures:.3?}"));
            rows.iter_mut().zip(figures).for_each(|(row, figure)| row.add(tool, figure));
        }
        // Neither always finds the caches as the other left them.
        tools.reverse();
    }
    Ok(rows)
}
