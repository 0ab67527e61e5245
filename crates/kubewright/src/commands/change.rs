//! `plan`, `apply` and `rollback`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use kubewright_agent::apply;
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::Input;
use kubewright_agent::probes::Connected;
use kubewright_config::Kind;
use kubewright_model::Reporter;
use kubewright_model::journal::unfinished;
use kubewright_model::observed::Observed;
use kubewright_planner::desired::{Desired, Scope, Terms};
use kubewright_planner::edits::recognise_patches;
use kubewright_planner::plan::patches_folder;

use super::all_nodes::AllNodes;
use crate::cli::{Invocation, Run};
use crate::output::Format;

/// What `plan` and `apply` are asked for.
#[derive(clap::Args)]
struct ChangeFlags {
    /// The wanted configuration, or `-` for standard input. A document that it lacks changes nothing
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Leave the stored config as it is: what the file says differently becomes this node's own settings
    #[arg(long)]
    this_node: bool,
    /// Have this node follow the cluster's config again where it has settings of its own
    #[arg(long)]
    drop_own_settings: bool,
    /// Make the manifests and the kubelet's files what the config and the patches say, without their hand edits
    #[arg(long)]
    drop_hand_edits: bool,
    /// Stop accepting tokens of the service account issuers and audiences that the config has replaced
    #[arg(long)]
    drop_old_issuers: bool,
    /// Take this node's patches from this folder [default: the file's, or those that it has]
    #[arg(long, value_name = "DIR")]
    patches: Option<String>,
    /// Rules whose errors stop nothing, or `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ignore_preflight_errors: Vec<String>,
}

#[derive(clap::Args)]
pub struct Plan {
    #[command(flatten)]
    flags: ChangeFlags,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct Apply {
    #[command(flatten)]
    flags: ChangeFlags,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    fleet: AllNodes,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Go back despite version skew, etcd's quorum or tokens in use
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct RecoverAtBoot {}

impl ChangeFlags {
    fn input(&self) -> Result<Input> {
        let input = Input::load(Some(&self.config))?;
        if ![Kind::Cluster, Kind::Kubelet, Kind::KubeProxy, Kind::Init, Kind::Join]
            .into_iter()
            .any(|kind| input.has(kind))
        {
            // A file that is not YAML has no documents either, and that is the better thing to say.
            input.read(kubewright_catalog::Catalog::current().release(kubewright_catalog::Catalog::NEWEST))?;
            bail!("{} holds no document that can be applied, such as a ClusterConfiguration", self.config.display());
        }
        Ok(input)
    }

    fn desired(&self, input: &Input, seen: &mut Observed, reporter: &dyn Reporter) -> Result<Desired> {
        let mut terms = Terms {
            scope: if self.this_node { Scope::ThisNode } else { Scope::Cluster },
            patches: self.patches.clone(),
            drop_own_settings: self.drop_own_settings,
            drop_hand_edits: self.drop_hand_edits,
            drop_old_issuers: self.drop_old_issuers,
            ignored: self.ignore_preflight_errors.clone(),
            ..Terms::of_apply()
        };
        let documents = input.checked(seen, terms.policy(), reporter)?;
        terms.patches_hint = patches_folder(&documents).map(str::to_owned);
        recognise_patches(seen, terms.patches_hint.as_deref())?;
        Ok(Desired { documents, terms })
    }
}

impl Run for Plan {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (terminal, input) = (invocation.terminal, self.flags.input()?);
        unfinished(&ThisDisk)?.iter().for_each(|sentence| terminal.warn(sentence));
        let mut seen = Connected::observe()?;
        let desired = self.flags.desired(&input, &mut seen, terminal)?;
        let plan = seen.plan(&desired)?;
        let report = plan.report();
        terminal.output(&self.format.render(&report, || report.to_string())?);
        plan.require_safe()?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Run for Apply {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (terminal, input) = (invocation.terminal, self.flags.input()?);
        ensure!(!(self.fleet.all_nodes && self.flags.this_node), "--this-node and --all-nodes exclude each other");
        let (_lock, mut seen) = apply::begin_and_observe(terminal)?;
        let desired = self.flags.desired(&input, &mut seen, terminal)?;
        let plan = seen.plan(&desired)?;
        terminal.catch_interrupts()?;
        if self.fleet.all_nodes {
            self.fleet.roll_out(&seen, (&desired, input.source().as_deref()), &plan, self.yes, terminal)?;
            return Ok(ExitCode::SUCCESS);
        }
        apply::propose(&seen, &plan, &desired.documents, ("Apply this change?", self.yes), terminal)?;
        if !plan.has_effect() {
            // That the node already runs it is said only once that has been seen.
            terminal.output(&plan.report().to_string());
            return Ok(ExitCode::SUCCESS);
        }
        if seen.nodes.len() > 1 && plan.settings.iter().any(|setting| !setting.this_node_only) {
            terminal.step("apply", "The other nodes are as they were: apply it on each in turn, or use --all-nodes");
        }
        let (node, reservations) = (&plan.node, plan.reservations());
        terminal.step(
            "apply",
            &format!("{node} runs the new configuration{reservations}; `kubewright rollback` undoes this"),
        );
        Ok(ExitCode::SUCCESS)
    }
}

impl Run for RecoverAtBoot {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        apply::recover_at_boot(invocation.terminal)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Run for Rollback {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        invocation.terminal.catch_interrupts()?;
        apply::rollback(apply::RollbackOptions { confirmed: self.yes, force: self.force }, invocation.terminal)?;
        Ok(ExitCode::SUCCESS)
    }
}
