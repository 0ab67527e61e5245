//! `upgrade` on this node: its checks in their order, the question, and the change.

mod config;
mod diff;
mod machine;
mod overview;

use kubewright_catalog::Version;
use kubewright_host::disk;
use kubewright_model::journal::{Change, Step};
use kubewright_model::observed::Observed;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::checklist::Checklist;
use kubewright_planner::plan::Plan;
use kubewright_planner::upgrade::{
    Options, PHASE, Part, checks, complete, list_old_kubelets, plan_of, versions, wanted_version,
};
use kubewright_render::paths;

pub use config::read_config;
pub use diff::diff;
pub use overview::{ComponentPlan, Offer, offers};

use crate::addons::Trial;
use crate::apply;
use crate::input::supported_release;
use crate::node::preflight::Preflight;
use crate::probes::Connected;

/// Checks and plans this node's upgrade. Apart from pulling images, it changes nothing.
pub fn prepare(seen: &Observed, options: &Options, reporter: &dyn Reporter) -> Result<Plan> {
    let target = target_of(seen, options, reporter)?;
    print_config(seen, options, reporter)?;
    if options.has(Part::Preflight) {
        reporter.step("upgrade/preflight", &format!("Checking {} against {target}", seen.node.name));
    }
    let mut plan = checked_plan(seen, &target, options, reporter)?;
    complete(seen, &target, options, &mut plan)?;
    if options.has(Part::Preflight) && !options.dry_run {
        machine::pull_images(seen, &plan.change, options, reporter)?;
    }
    Ok(plan)
}

/// Carries out what [`prepare`] gave. The caller holds the node's lock.
pub fn carry_out(seen: &Connected, plan: &Plan, reporter: &dyn Reporter) -> Result<()> {
    keep_manifests(seen, &plan.change)?;
    let addons = Trial::before(&seen.api, &plan.change)?;
    apply::carry_out(plan, &seen.stored.documents(), reporter)?;
    addons.conclude(&seen.api, reporter)
}

/// Upgrades this node, once the user has seen the plan and, unless `confirmed`, agreed to it.
pub fn run(seen: &Connected, options: &Options, confirmed: bool, reporter: &dyn Reporter) -> Result<()> {
    let plan = prepare(seen, options, reporter)?;
    let (node, target) = (&seen.node.name, &wanted_version(seen, options));
    let has_effect = plan.has_effect();
    if has_effect {
        reporter.output(&plan.report().to_string());
    } else {
        plan.notes.iter().for_each(|note| reporter.step(PHASE, note));
        plan.warnings.iter().for_each(|warning| reporter.warn(warning));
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
        checks::corefile(seen, target, options.drop_hand_edits, Checklist::new(&options.ignored, reporter))?;
    }
    if options.has(Part::Preflight) {
        let mut preflight = Preflight::new(&options.ignored, reporter);
        checks::flags_outside_config(seen, target, &plan.change, &mut preflight)?;
        machine::check(seen, target, options, &plan.change, &mut preflight);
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

/// Copies the manifests beside the snapshot that `change` takes: a restore needs those that wrote the data.
fn keep_manifests(seen: &Observed, change: &Change) -> Result<()> {
    let Some(Step::BackUpEtcd(snapshot)) = change.steps.iter().find(|step| matches!(step, Step::BackUpEtcd(_))) else {
        return Ok(());
    };
    let folder = paths::parent(snapshot);
    disk::create_folder(&folder, 0o700)?;
    for component in seen.manifests.keys() {
        disk::write(
            format!("{folder}/manifests/{component}.yaml"),
            disk::read(paths::manifest(component.name()))?,
            0o600,
        )?;
    }
    Ok(())
}
