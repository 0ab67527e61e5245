//! `upgrade apply` and `upgrade node`.

use anyhow::Result;
use kubewright_agent::apply;
use kubewright_agent::input::resolve_label;
use kubewright_agent::node::preflight::Preflight;
use kubewright_agent::probes::Connected;
use kubewright_agent::upgrade::{desired, prepare, run};
use kubewright_host::disk::Lock;
use kubewright_model::Reporter;
use kubewright_model::phase::{Phase, Selection};
use kubewright_planner::desired::Part;
use kubewright_planner::rehearsal::Rehearsal;
use kubewright_planner::upgrade::{self, Options};

use super::{Sources, with_invocation};
use crate::cli::{Invocation, Workflow};
use crate::commands::all_nodes::{AllNodes, Batches, Planned};
use crate::commands::inventory::printable;

#[derive(clap::Args)]
pub struct Apply {
    /// The target, such as v1.34.3 or stable-1.34
    #[arg(value_name = "VERSION")]
    target: Option<String>,
    #[command(flatten)]
    node: Node,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Override the skew rules that can be, and do not ask
    #[arg(long, short)]
    force: Option<bool>,
    /// Allow an alpha, a beta or a release candidate
    #[arg(long)]
    allow_experimental_upgrades: Option<bool>,
    /// Allow a release candidate
    #[arg(long)]
    allow_release_candidate_upgrades: Option<bool>,
    /// Print the ClusterConfiguration that is used
    #[arg(long)]
    print_config: Option<bool>,
    #[command(flatten)]
    fleet: AllNodes,
    #[command(flatten)]
    batches: Batches,
}

#[derive(clap::Args)]
pub struct Node {
    #[command(flatten)]
    sources: Sources,
    /// Renew the node's certificates [default: true]
    #[arg(long)]
    certificate_renewal: Option<bool>,
    /// Upgrade stacked etcd [default: true]
    #[arg(long)]
    etcd_upgrade: Option<bool>,
    /// Show the steps, and change nothing
    #[arg(long)]
    dry_run: Option<bool>,
    /// A folder of patches, in place of those that are recorded for the node
    #[arg(long, value_name = "DIR")]
    patches: Option<String>,
    /// Write the manifests and the kubelet's config without their hand edits, as kubeadm does
    #[arg(long)]
    drop_hand_edits: bool,
    /// Restart components without running them on a copy of the data first
    #[arg(long)]
    skip_rehearsal: bool,
    /// Checks and rules whose errors become warnings, or `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ignore_preflight_errors: Vec<String>,
}

impl Workflow for Apply {
    type Step = Part;
    const PHASES: &'static [Phase<Part>] = upgrade::APPLY_PHASES;
}

impl Workflow for Node {
    type Step = Part;
    const PHASES: &'static [Phase<Part>] = upgrade::NODE_PHASES;
}

impl Apply {
    pub fn run(self, selection: &Selection, invocation: &Invocation<'_>) -> Result<()> {
        let (node, terminal) = (&self.node, invocation.terminal);
        let config = (node.sources.load()?)
            .set("version", "apply.kubernetesVersion", self.target)
            .set("force", "apply.forceUpgrade", self.force)
            .set("allow-experimental-upgrades", "apply.allowExperimentalUpgrades", self.allow_experimental_upgrades)
            .set("allow-release-candidate-upgrades", "apply.allowRCUpgrades", self.allow_release_candidate_upgrades)
            .set("print-config", "apply.printConfig", self.print_config)
            .set("certificate-renewal", "apply.certificateRenewal", node.certificate_renewal)
            .set("etcd-upgrade", "apply.etcdUpgrade", node.etcd_upgrade)
            .set("dry-run", "apply.dryRun", node.dry_run)
            .set("patches", "apply.patches.directory", node.patches.as_ref())
            .read(&node.ignore_preflight_errors, invocation)?;
        let options =
            node.over(Options::of_apply(&config, selection, &|label| resolve_label(label, terminal))?, invocation);
        self.fleet.require_meaning(Some(&self.batches))?;
        let (_lock, seen) = begin(&options, invocation)?;
        upgrade::require_control_plane(&seen, "upgrade apply")?;
        // kubeadm asks in its preflight phase, so scripts that leave that out expect no question.
        let confirmed = self.yes || options.terms.force || !options.terms.has(Part::Preflight);
        if !self.fleet.all_nodes {
            return Ok(run(&seen, &options, confirmed, terminal)?);
        }
        let desired = desired(&seen, &options, terminal)?;
        let plan = prepare(&seen, &desired.terms, options.dry_run, terminal)?;
        let planned = Planned { seen: &seen, desired: &desired, config: None, plan: &plan };
        if !options.dry_run {
            return self.fleet.roll_out(&planned, &self.batches, confirmed, terminal);
        }
        let title = format!("Upgrade to {}", upgrade::wanted_version(&seen, &desired.terms));
        let preview = self.fleet.preview(&planned, &title, terminal)?;
        terminal.output(&printable(&preview));
        Ok(preview.require_safe()?)
    }
}

impl Node {
    pub fn run(self, selection: &Selection, invocation: &Invocation<'_>) -> Result<()> {
        let config = (self.sources.load()?)
            .set("certificate-renewal", "node.certificateRenewal", self.certificate_renewal)
            .set("etcd-upgrade", "node.etcdUpgrade", self.etcd_upgrade)
            .set("dry-run", "node.dryRun", self.dry_run)
            .set("patches", "node.patches.directory", self.patches.as_ref())
            .read(&self.ignore_preflight_errors, invocation)?;
        let options = self.over(Options::of_node(&config, selection)?, invocation);
        let (_lock, seen) = begin(&options, invocation)?;
        Ok(run(&seen, &options, true, invocation.terminal)?)
    }

    fn over(&self, mut options: Options, invocation: &Invocation<'_>) -> Options {
        options.terms.drop_hand_edits = self.drop_hand_edits;
        options.terms.rehearsal = Rehearsal::unless(self.skip_rehearsal);
        with_invocation(options, &self.ignore_preflight_errors, invocation)
    }
}

/// Locks the node and looks at it. A dry run only looks.
fn begin(options: &Options, invocation: &Invocation<'_>) -> Result<(Option<Lock>, Connected)> {
    Preflight::new(&options.terms.ignored, invocation.terminal).root().finish()?;
    if options.dry_run {
        return Ok((None, Connected::observe()?));
    }
    invocation.terminal.catch_interrupts()?;
    let (lock, seen) = apply::begin_and_observe(invocation.terminal)?;
    Ok((Some(lock), seen))
}
