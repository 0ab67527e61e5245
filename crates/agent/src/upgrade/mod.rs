//! `upgrade` on this node: its checks in their order, the question, and the change.

mod config;
mod diff;
mod machine;
mod overview;

use kubewright_catalog::Version;
use kubewright_model::observed::Observed;
use kubewright_model::rotation::Rotation;
use kubewright_model::{Context, Reporter, Result};
use kubewright_planner::desired::{Desired, Part, Terms};
use kubewright_planner::plan::Plan;
use kubewright_planner::upgrade::{Options, PHASE, checks, list_old_kubelets, wanted_version};
use kubewright_planner::versions;

pub use config::read_config;
pub use diff::diff;
pub use overview::{ComponentPlan, Offer, offers};

use crate::apply;
use crate::input::supported_release;
use crate::node::preflight::Preflight;
use crate::probes::Connected;

/// What the options ask of this node, with the version settled.
pub fn desired(seen: &Observed, options: &Options, reporter: &dyn Reporter) -> Result<Desired> {
    print_config(seen, options, reporter)?;
    Ok(at_version(&options.terms, &wanted_version(seen, &options.terms)))
}

/// Checks and plans this node's upgrade. Apart from pulling images, which a dry run does not, it changes nothing.
pub fn prepare(seen: &Connected, terms: &Terms, dry_run: bool, reporter: &dyn Reporter) -> Result<Plan> {
    let target = wanted_version(seen, terms);
    if terms.has(Part::Preflight) {
        reporter.step("upgrade/preflight", &format!("Checking {} against {target}", seen.node.name));
    }
    let plan = checked_plan(seen, &target, terms, reporter)?;
    if terms.has(Part::Preflight) && !dry_run {
        machine::pull_images(seen, &plan.change, terms, reporter)?;
    }
    Ok(plan)
}

/// Upgrades this node, once the user has seen the plan and, unless `confirmed`, agreed to it.
pub fn run(seen: &Connected, options: &Options, confirmed: bool, reporter: &dyn Reporter) -> Result<()> {
    let Desired { documents, terms } = &desired(seen, options, reporter)?;
    let plan = prepare(seen, terms, options.dry_run, reporter)?;
    let (node, target) = (&seen.node.name, &wanted_version(seen, terms));
    if !plan.has_effect() {
        plan.notes.iter().for_each(|note| reporter.step(PHASE, note));
        plan.warnings.iter().for_each(|warning| reporter.warn(warning));
        reporter.step(PHASE, &format!("The chosen phases have nothing to do on {node}"));
    } else if options.dry_run {
        reporter.output(&plan.report().to_string());
    }
    if options.dry_run {
        reporter.step(PHASE, "Finished dry-running successfully");
        return Ok(());
    }
    apply::propose(seen, &plan, documents, (&format!("Upgrade {node} to {target}?"), confirmed), reporter)?;
    if terms.has(Part::PostUpgrade) {
        let done = if seen.node.is_control_plane() {
            "A control plane node of your cluster"
        } else {
            "This node's configuration"
        };
        reporter.step(PHASE, &format!("SUCCESS! {done} was upgraded to \"{target}\"."));
        if terms.has(Part::UploadCluster) && seen.nodes.len() > 1 {
            reporter.step(PHASE, "Now run `upgrade node` on each other node, control planes first");
        }
        list_old_kubelets(seen, target, reporter);
    }
    if !plan.reservations().is_empty() {
        reporter.step(PHASE, &format!("{node} runs its configuration{}", plan.reservations()));
    }
    Ok(())
}

fn at_version(terms: &Terms, target: &Version) -> Desired {
    Desired { terms: Terms { version: Some(target.clone()), ..terms.clone() }, ..Desired::default() }
}

/// The plan, unless a check fails. It writes nothing to standard output.
fn checked_plan(seen: &Connected, target: &Version, terms: &Terms, reporter: &dyn Reporter) -> Result<Plan> {
    supported_release(target, reporter)?;
    Rotation::require_none(seen.disk(), "an upgrade")?;
    // Skipping the preflight phase does not make a jump of two releases work.
    checks::skew(seen, &seen.probes, target, terms, reporter)?;
    if terms.has(Part::Preflight) {
        checks::config(seen, target, terms, reporter)?;
        // It only warns, and a refusal must not hide that: a patch for a plugin's sake may have no future.
        if terms.has(Part::ClusterChecks) {
            checks::storage(seen, &seen.api, target, reporter);
        }
    }
    let mut plan = seen.plan(&at_version(terms, target))?;
    plan.require_safe()?;
    if terms.has(Part::CoreDns) && seen.node.is_control_plane() {
        checks::corefile(seen, &seen.api, target, terms, reporter)?;
    }
    if terms.has(Part::Preflight) {
        let mut preflight = Preflight::new(&terms.ignored, reporter);
        checks::flags_outside_config(seen, target, &plan.change, &mut preflight)?;
        machine::check(seen, target, terms, &plan.change, &mut preflight);
        if terms.has(Part::ClusterChecks) {
            checks::health(seen, &mut preflight);
        }
        preflight.finish()?;
    }
    let current = seen.own_version();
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
