//! `plan`, `apply` and `rollback`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use kubewright_agent::apply;
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::Input;
use kubewright_agent::probes::Connected;
use kubewright_config::Kind;
use kubewright_fleet::converge::Options;
use kubewright_fleet::rollback::roll_back;
use kubewright_fleet::rotation;
use kubewright_host::disk::Lock;
use kubewright_model::Reporter;
use kubewright_model::journal::unfinished;
use kubewright_model::observed::Observed;
use kubewright_planner::desired::{Desired, Scope, Terms};
use kubewright_planner::edits::recognise_patches;
use kubewright_planner::plan::patches_folder;
use kubewright_planner::rehearsal::Rehearsal;

use super::all_nodes::{AllNodes, Batches, Planned};
use super::hosts::{Described, Target};
use super::inventory;
use super::procedures;
use crate::cli::{Invocation, Run};
use crate::output::Format;
use crate::output::Terminal;

/// What `plan` and `apply` are asked for.
#[derive(clap::Args)]
struct ChangeFlags {
    /// The wanted configuration, or `-` for standard input. A document that it lacks changes nothing. With an
    /// Inventory it concerns every host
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
    /// Also run what would restart, on a copy of the data
    #[arg(long)]
    rehearse: bool,
    #[command(flatten)]
    fleet: AllNodes,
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
    /// Restart components without running them on a copy of the data first
    #[arg(long)]
    skip_rehearsal: bool,
    /// With an Inventory, write an administrator's kubeconfig here. No file is ever replaced
    #[arg(long, value_name = "FILE")]
    write_kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    fleet: AllNodes,
    #[command(flatten)]
    batches: Batches,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Go back despite version skew, etcd's quorum or tokens in use
    #[arg(long)]
    force: bool,
    /// Cover every node of this control plane's cluster, over ssh
    #[arg(long)]
    all_nodes: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct RecoverAtBoot {}

impl ChangeFlags {
    /// The file, and the cluster that it describes if it has an Inventory.
    fn load(&self, fleet: &AllNodes, batches: Option<&Batches>) -> Result<(Input, Option<Described>)> {
        let input = Input::load(Some(&self.config))?;
        if let Some(described) = Described::of(&input, &self.config)? {
            ensure!(!self.this_node, "a file with an Inventory concerns every host, so --this-node cannot take it");
            ensure!(self.patches.is_none(), "with an Inventory, its `patches` take the place of --patches");
            return Ok((input, Some(described)));
        }
        ensure!(!(fleet.all_nodes && self.this_node), "--this-node and --all-nodes exclude each other");
        fleet.require_meaning(batches)?;
        if ![Kind::Cluster, Kind::Kubelet, Kind::KubeProxy, Kind::Init, Kind::Join]
            .into_iter()
            .any(|kind| input.has(kind))
        {
            // A document with a slip in its header is of no kind either, and that is the better thing to say.
            input.read(kubewright_catalog::Catalog::current().release(kubewright_catalog::Catalog::NEWEST))?;
            bail!("{} holds no document that can be applied, such as a ClusterConfiguration", self.config.display());
        }
        Ok((input, None))
    }

    fn terms(&self, rehearsal: Rehearsal) -> Terms {
        Terms {
            rehearsal,
            scope: if self.this_node { Scope::ThisNode } else { Scope::Cluster },
            patches: self.patches.clone(),
            drop_own_settings: self.drop_own_settings,
            drop_hand_edits: self.drop_hand_edits,
            drop_old_issuers: self.drop_old_issuers,
            ignored: self.ignore_preflight_errors.clone(),
            ..Terms::of_apply()
        }
    }

    fn desired(
        &self,
        input: &Input,
        mut terms: Terms,
        seen: &mut Observed,
        reporter: &dyn Reporter,
    ) -> Result<Desired> {
        let documents = input.checked(seen, terms.policy(), reporter)?;
        terms.patches_hint = patches_folder(&documents).map(str::to_owned);
        recognise_patches(seen, terms.patches_hint.as_deref())?;
        Ok(Desired { documents, terms })
    }
}

impl Run for Plan {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (terminal, (input, described)) = (invocation.terminal, self.flags.load(&self.fleet, None)?);
        let terms = self.flags.terms(if self.rehearse { Rehearsal::Now } else { Rehearsal::Never });
        if self.rehearse && !self.format.is_text() {
            terminal.move_steps_to_stderr();
        }
        if let Some(described) = described {
            inventory::plan(&described, &terms, &self.fleet.access, &self.format, terminal)?;
            return Ok(ExitCode::SUCCESS);
        }
        unfinished(&ThisDisk)?.iter().for_each(|sentence| terminal.warn(sentence));
        let mut seen = Connected::observe()?;
        let mut desired = self.flags.desired(&input, terms, &mut seen, terminal)?;
        let wish = procedures::wanted_move(&seen, &desired, &self.fleet)?;
        desired.terms.moves_endpoint = wish.is_some();
        let mut plan = seen.plan(&desired)?;
        let first = wish.map(|wish| procedures::with_move(&seen, (&wish, &self.fleet), terminal, |_, text| Ok(text)));
        plan.first = first.transpose()?;
        if self.fleet.all_nodes {
            let config = input.source();
            let planned = Planned { seen: &seen, desired: &desired, config: config.as_deref(), plan: &plan };
            let preview = self.fleet.preview(&planned, "Change the settings", terminal)?;
            terminal.output(&self.format.render(&preview, || inventory::printable(&preview))?);
            preview.require_safe()?;
            return Ok(ExitCode::SUCCESS);
        }
        let report = plan.report();
        terminal.output(&self.format.render(&report, || report.to_string())?);
        plan.require_safe()?;
        apply::rehearse_if_asked(&plan, &desired.documents, terminal)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Apply {
    /// Locks and observes the node. If the endpoint is to move, that is done first, unless the rest would be refused.
    fn after_any_move(&self, input: &Input, terms: &Terms, terminal: &Terminal) -> Result<(Lock, Connected, Desired)> {
        let look = |reporter: &dyn Reporter| {
            let (lock, mut seen) = apply::begin_and_observe(terminal)?;
            self.flags.desired(input, terms.clone(), &mut seen, reporter).map(|desired| (lock, seen, desired))
        };
        let (lock, seen, mut desired) = look(terminal)?;
        let Some(wish) = procedures::wanted_move(&seen, &desired, &self.fleet)? else {
            return Ok((lock, seen, desired));
        };
        desired.terms.moves_endpoint = true;
        seen.plan(&desired)?.require_safe()?;
        // This node takes its turn like any other.
        drop(lock);
        terminal.catch_interrupts()?;
        procedures::with_move(&seen, (&wish, &self.fleet), terminal, |operator, text| {
            terminal.output(&format!("{text}\n"));
            let (skips_rehearsal, batch_size, now) = (self.skip_rehearsal, self.batches.size(), jiff::Timestamp::now());
            let options = rotation::Options {
                confirmed: self.yes,
                abandons: false,
                forces: false,
                skips_rehearsal,
                batch_size,
                now,
            };
            Ok(operator.lock_all().and_then(|()| rotation::move_endpoint(operator, &wish, options))?)
        })?;
        look(&kubewright_model::Silent)
    }
}

impl Run for Apply {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (terminal, (input, described)) = (invocation.terminal, self.flags.load(&self.fleet, Some(&self.batches))?);
        let terms = self.flags.terms(Rehearsal::unless(self.skip_rehearsal));
        if let Some(described) = described {
            let options =
                (Options { batch_size: self.batches.size(), confirmed: self.yes }, self.write_kubeconfig.as_deref());
            inventory::apply(&described, &terms, &self.fleet.access, options, terminal)?;
            return Ok(ExitCode::SUCCESS);
        }
        ensure!(
            self.write_kubeconfig.is_none(),
            "--write-kubeconfig needs an Inventory; a control plane has admin.conf"
        );
        procedures::take_members_back(&self.fleet, self.yes, terminal)?;
        let (_lock, seen, desired) = self.after_any_move(&input, &terms, terminal)?;
        let plan = seen.plan(&desired)?;
        terminal.catch_interrupts()?;
        if self.fleet.all_nodes {
            let config = input.source();
            let planned = Planned { seen: &seen, desired: &desired, config: config.as_deref(), plan: &plan };
            self.fleet.roll_out(&planned, &self.batches, self.yes, terminal)?;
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
        let (terminal, target) = (invocation.terminal, &self.target);
        terminal.catch_interrupts()?;
        if self.all_nodes || target.config.is_some() {
            let roster = target.find(false, terminal)?.0;
            target.access.operate(roster, terminal, |operator| Ok(roll_back(operator, self.force, self.yes)?))?;
        } else {
            ensure!(!target.access.is_given(), "--ssh-user and --program need --all-nodes or --config");
            apply::rollback(
                apply::RollbackOptions { confirmed: self.yes, force: self.force, dry_run: false },
                terminal,
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
