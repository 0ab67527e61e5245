//! `upgrade`: the planner's change of version, with the checks before it and the backup, renewals and addons around it.

mod checks;
mod config;
mod diff;
mod kubelet_files;
mod options;
mod overview;
mod phases;
mod skew;
mod steps;
mod undo;
mod versions;

use kubewright_catalog::Version;
use kubewright_check::Policy;
use kubewright_config::Documents;

pub use config::read_config;
pub use diff::diff;
pub use options::Options;
pub use overview::{ComponentPlan, Offer, offers};
pub use phases::{APPLY_PHASES, NODE_PHASES, Part};
pub use skew::Unstable;
pub(crate) use undo::objections_to_undoing;

use crate::input::supported_release;
use crate::node::preflight::Preflight;
use crate::observed::Observed;
use crate::plan::{self, Plan, Request, Scope, Upgrade};
use crate::{Context, Error, Reporter, Result, addons, apply};

const PHASE: &str = "upgrade";

/// Checks and plans this node's upgrade. Apart from pulling images, it changes nothing.
pub fn prepare(seen: &Observed, options: &Options, reporter: &dyn Reporter) -> Result<Plan> {
    let target = target_of(seen, options, reporter)?;
    print_config(seen, options, reporter)?;
    if options.has(Part::Preflight) {
        reporter.step("upgrade/preflight", &format!("Checking {} against {target}", seen.node.name));
    }
    let mut plan = checked_plan(seen, &target, options, reporter)?;
    steps::complete(seen, &target, options, &mut plan)?;
    if options.has(Part::Preflight) && !options.dry_run {
        checks::images(seen, &plan.change, options, reporter)?;
    }
    Ok(plan)
}

/// Carries out what [`prepare`] gave. The caller holds the node's lock.
pub fn carry_out(seen: &Observed, plan: &Plan, reporter: &dyn Reporter) -> Result<()> {
    steps::keep_manifests(seen, &plan.change)?;
    let addons = addons::Trial::before(&seen.api, &plan.change)?;
    apply::carry_out(plan, &seen.stored.documents(), reporter)?;
    addons.conclude(&seen.api, reporter)
}

/// Upgrades this node, once the user has seen the plan and, unless `confirmed`, agreed to it.
pub fn run(seen: &Observed, options: &Options, confirmed: bool, reporter: &dyn Reporter) -> Result<()> {
    let plan = prepare(seen, options, reporter)?;
    let (node, target) = (&seen.node.name, &wanted_version(seen, options));
    let has_effect = plan.has_effect();
    if has_effect {
        reporter.output(&plan.report().to_string());
    } else {
        plan.notes.iter().for_each(|note| reporter.step(PHASE, note));
        reporter.step(PHASE, &format!("The chosen phases have nothing to do on {node}"));
    }
    if options.dry_run {
        reporter.step(PHASE, "Finished dry-running successfully");
        return Ok(());
    }
    if has_effect && !confirmed && !reporter.confirm(&format!("Upgrade {node} to {target}?")) {
        return Err(Error::with_help(
            "the upgrade was not confirmed, so nothing was changed",
            "--yes skips the question",
        ));
    }
    carry_out(seen, &plan, reporter)?;
    apply::scrub_records(seen, reporter);
    if options.has(Part::PostUpgrade) {
        let done = if seen.node.is_control_plane() {
            "A control plane node of your cluster"
        } else {
            "This node's configuration"
        };
        reporter.step(PHASE, &format!("SUCCESS! {done} was upgraded to \"{target}\"."));
        if options.has(Part::UploadCluster) && seen.nodes.len() > 1 {
            reporter.step(PHASE, "Now run `upgrade node` on each other node, control planes first");
        }
        list_old_kubelets(seen, target, reporter);
    }
    if !plan.reservations().is_empty() {
        reporter.step(PHASE, &format!("{node} runs its configuration{}", plan.reservations()));
    }
    Ok(())
}

/// Says which nodes need a kubelet package, which is the operator's job.
pub(crate) fn list_old_kubelets(seen: &Observed, target: &Version, reporter: &dyn Reporter) {
    let old = versions::kubelets(seen)
        .into_iter()
        .filter(|(_, kubelet)| kubelet < target && !versions::is_same(kubelet, target));
    let nodes = old.map(|(node, _)| node).collect::<Vec<_>>().join(", ");
    if !nodes.is_empty() {
        reporter.step(
            PHASE,
            &format!("These nodes need the kubelet package of {target}, and should be drained first: {nodes}"),
        );
    }
}

/// Fails on a worker, where `command` has no meaning.
pub fn require_control_plane(seen: &Observed, command: &str) -> Result<()> {
    match seen.node.endpoint {
        Some(_) => Ok(()),
        None => Err(Error::new(format!("`{command}` runs on a control plane, and {} is a worker", seen.node.name))),
    }
}

/// With none given it is the cluster's, but a node that joined ahead of that is not taken back.
fn wanted_version(seen: &Observed, options: &Options) -> Version {
    let own = seen.record(&seen.node.name).version.filter(|own| *own > seen.stored.version);
    options.version.clone().or(own).unwrap_or_else(|| seen.stored.version.clone())
}

fn target_of(seen: &Observed, options: &Options, reporter: &dyn Reporter) -> Result<Version> {
    let target = wanted_version(seen, options);
    supported_release(&target, reporter)?;
    Ok(target)
}

/// The planner's part of the upgrade, unless a check fails. It writes nothing to standard output.
fn checked_plan(seen: &Observed, target: &Version, options: &Options, reporter: &dyn Reporter) -> Result<Plan> {
    // Skipping the preflight phase does not make a jump of two releases work.
    checks::skew(seen, target, options, reporter)?;
    if options.has(Part::Preflight) {
        checks::config(seen, target, options, reporter)?;
    }
    let mut plan = plan_of(seen, target, options)?;
    plan.require_safe()?;
    if options.has(Part::CoreDns) && seen.node.is_control_plane() {
        addons::check_corefile(seen, target, options.drop_hand_edits, Preflight::new(&options.ignored, reporter))?;
    }
    if options.has(Part::Preflight) {
        let mut preflight = Preflight::new(&options.ignored, reporter);
        checks::flags_outside_config(seen, target, &plan.change, &mut preflight)?;
        checks::machine(seen, target, options, &plan.change, &mut preflight);
        if options.checks_cluster {
            checks::health(seen, &mut preflight);
            checks::storage(seen, target, reporter);
        }
        preflight.finish()?;
    }
    let current = versions::own(seen);
    if *target < current && !versions::is_same(target, &current) {
        plan.warnings.push(format!("this is a downgrade from {current}"));
    }
    Ok(plan)
}

fn plan_of(seen: &Observed, target: &Version, options: &Options) -> Result<Plan> {
    let upload_config = options.has(Part::UploadCluster) || options.has(Part::UploadKubelet);
    let upgrade = Upgrade {
        version: target.clone(),
        control_plane: options.has(Part::ControlPlane),
        etcd: options.upgrades_etcd,
        kubelet_config: options.has(Part::KubeletConfig),
        upload_config,
        waits: options.waits,
    };
    let request = Request {
        documents: &Documents::default(),
        patches: options.patches.as_deref(),
        scope: if upload_config { Scope::Cluster } else { Scope::ThisNode },
        drop_own_settings: false,
        drop_hand_edits: options.drop_hand_edits,
        drop_old_issuers: false,
        policy: Policy { as_kubeadm: options.as_kubeadm, ignored: &options.ignored },
        upgrade: Some(upgrade),
    };
    plan::plan(seen, &request)
}

fn print_config(seen: &Observed, options: &Options, reporter: &dyn Reporter) -> Result<()> {
    if options.print_config {
        reporter.step("upgrade/config", "Configuration used:");
        reporter.output(
            &kubewright_yaml::to_yaml(&kubewright_mask::document(&seen.expected()?.cluster_config()))
                .context("cannot show the config")?,
        );
    }
    Ok(())
}
