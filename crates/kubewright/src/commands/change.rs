//! `plan`, `apply` and `rollback`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use kubewright_agent::apply;
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::Input;
use kubewright_agent::probes::Connected;
use kubewright_check::Policy;
use kubewright_config::{Documents, Kind};
use kubewright_fleet::Task;
use kubewright_model::journal::unfinished;
use kubewright_model::observed::Observed;
use kubewright_model::{Error, Reporter, Silent};
use kubewright_planner::plan::{self, Request, Scope};

use super::all_nodes::AllNodes;
use crate::cli::{Invocation, Run};
use crate::output::Format;

/// What `plan` and `apply` are asked for.
#[derive(clap::Args)]
struct Wish {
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
    wish: Wish,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct Apply {
    #[command(flatten)]
    wish: Wish,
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

impl Wish {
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

    fn plan(&self, input: &Input, seen: &mut Observed, reporter: &dyn Reporter) -> Result<(plan::Plan, Documents)> {
        let policy = Policy { as_kubeadm: false, ignored: &self.ignore_preflight_errors };
        let documents = input.checked(seen, policy, reporter)?;
        kubewright_planner::edits::recognise_patches(seen, plan::patches_folder(&documents))?;
        let request = Request {
            documents: &documents,
            patches: self.patches.as_deref(),
            scope: if self.this_node { Scope::ThisNode } else { Scope::Cluster },
            drop_own_settings: self.drop_own_settings,
            drop_hand_edits: self.drop_hand_edits,
            drop_old_issuers: self.drop_old_issuers,
            policy,
            upgrade: None,
        };
        Ok((plan::plan(seen, &request)?, documents))
    }
}

impl Run for Plan {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (terminal, input) = (invocation.terminal, self.wish.input()?);
        unfinished(&ThisDisk)?.iter().for_each(|sentence| terminal.warn(sentence));
        let (plan, _) = self.wish.plan(&input, &mut *Connected::observe()?, terminal)?;
        let report = plan.report();
        terminal.output(&self.format.render(&report, || report.to_string())?);
        plan.require_safe()?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Run for Apply {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (terminal, input) = (invocation.terminal, self.wish.input()?);
        let (_lock, mut seen) = apply::begin_and_observe(terminal)?;
        let (plan, documents) = self.wish.plan(&input, &mut seen, terminal)?;
        if self.fleet.all_nodes {
            ensure!(!self.wish.this_node, "--this-node and --all-nodes exclude each other");
            terminal.catch_interrupts()?;
            let Wish { patches, drop_own_settings, drop_hand_edits, drop_old_issuers, ignore_preflight_errors, .. } =
                &self.wish;
            let choices = kubewright_fleet::Choices {
                patches: patches.clone(),
                patches_hint: plan::patches_folder(&documents).map(str::to_owned),
                drop_own_settings: *drop_own_settings,
                drop_hand_edits: *drop_hand_edits,
                drop_old_issuers: *drop_old_issuers,
                ignored: ignore_preflight_errors.clone(),
            };
            let task = Task::apply(&input, choices);
            self.fleet.roll_out(&seen, &plan, &documents, &task, self.yes, terminal)?;
            if plan.awaits_peers {
                terminal.step("apply", "Every control plane accepts the new issuer now, so each can sign as it");
                let mut seen = Connected::observe()?;
                let (plan, documents) = self.wish.plan(&input, &mut seen, &Silent)?;
                self.fleet.roll_out(&seen, &plan, &documents, &task, true, terminal)?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        if !plan.has_effect() && plan.refusals.is_empty() {
            // That the node already runs it is said only once that has been seen.
            apply::carry_out(&plan, &documents, terminal)?;
            apply::scrub_records(&seen, terminal);
            terminal.output(&plan.report().to_string());
            return Ok(ExitCode::SUCCESS);
        }
        terminal.output(&plan.report().to_string());
        plan.require_safe()?;
        if !(self.yes || terminal.confirm("Apply this change?")) {
            return Err(Error::with_help("nothing was changed", "answer y, or pass --yes").into());
        }
        terminal.catch_interrupts()?;
        apply::carry_out(&plan, &documents, terminal)?;
        apply::scrub_records(&seen, terminal);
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
