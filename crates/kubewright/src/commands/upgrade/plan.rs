//! `upgrade plan`.

use anyhow::Result;
use kubewright_agent::input::resolve_label;
use kubewright_agent::probes::Connected;
use kubewright_agent::upgrade::{ComponentPlan, Offer, offers};
use kubewright_model::Reporter;
use kubewright_model::observed::Observed;
use kubewright_planner::rehearsal::Rehearsal;
use kubewright_planner::upgrade::Options;
use serde_json::{Value, json};

use super::{Sources, with_invocation};
use crate::cli::Invocation;
use crate::output::{Format, OUTPUT_API, columns};

#[derive(clap::Args)]
pub struct Plan {
    /// The target, such as v1.34.3 or stable-1.34 [default: the newest that kubewright knows]
    #[arg(value_name = "VERSION")]
    target: Option<String>,
    #[command(flatten)]
    sources: Sources,
    /// Allow an alpha, a beta or a release candidate
    #[arg(long)]
    allow_experimental_upgrades: Option<bool>,
    /// Allow a release candidate
    #[arg(long)]
    allow_release_candidate_upgrades: Option<bool>,
    /// Count stacked etcd in [default: true]
    #[arg(long)]
    etcd_upgrade: Option<bool>,
    /// Print the ClusterConfiguration that is used
    #[arg(long)]
    print_config: Option<bool>,
    /// Also run the new release on a copy of the data. It pulls the images
    #[arg(long)]
    rehearse: bool,
    /// Checks and rules whose errors become warnings, or `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ignore_preflight_errors: Vec<String>,
    #[command(flatten)]
    format: Format,
}

impl Plan {
    pub fn run(self, invocation: &Invocation<'_>) -> Result<()> {
        let terminal = invocation.terminal;
        let config = (self.sources.load()?)
            .set("version", "plan.kubernetesVersion", self.target)
            .set("allow-experimental-upgrades", "plan.allowExperimentalUpgrades", self.allow_experimental_upgrades)
            .set("allow-release-candidate-upgrades", "plan.allowRCUpgrades", self.allow_release_candidate_upgrades)
            .set("etcd-upgrade", "plan.etcdUpgrade", self.etcd_upgrade)
            .set("print-config", "plan.printConfig", self.print_config)
            .read(&self.ignore_preflight_errors, invocation)?;
        let mut options = with_invocation(
            Options::of_plan(&config, &|label| resolve_label(label, terminal))?,
            &self.ignore_preflight_errors,
            invocation,
        );
        if options.print_config && !self.format.is_text() {
            terminal.warn("the config is not printed: --print-config works only with `--output text`");
            options.print_config = false;
        }
        if self.rehearse {
            options.terms.rehearsal = Rehearsal::Now;
            if !self.format.is_text() {
                terminal.move_steps_to_stderr();
            }
        }
        let seen = Connected::observe()?;
        let offers = offers(&seen, &options, terminal)?;
        let plan = json!({"kind": "UpgradePlan", "apiVersion": OUTPUT_API, "availableUpgrades": offers, "configVersions": config_versions(&seen)});
        let text = || match offers.as_slice() {
            [] => format!(
                "kubewright knows of no version after {}. Name one, or a label such as stable-1, to check it.\n",
                seen.stored.version
            ),
            offers => offers.iter().map(|offer| describe(offer, invocation.program())).collect::<Vec<_>>().join("\n"),
        };
        terminal.output(&self.format.render(&plan, text)?);
        Ok(())
    }
}

/// Each component has only ever had one config version.
fn config_versions(seen: &Observed) -> Vec<Value> {
    let stored = [
        ("kubeproxy.config.k8s.io", "v1alpha1", &seen.stored.kube_proxy),
        ("kubelet.config.k8s.io", "v1beta1", &seen.stored.kubelet),
    ];
    let row = |(group, preferred, config): (&str, &str, &Option<Value>)| {
        let current =
            config.as_ref().and_then(|config| config["apiVersion"].as_str()?.rsplit('/').next()).unwrap_or_default();
        let is_other = !current.is_empty() && current != preferred;
        json!({"group": group, "currentVersion": current, "preferredVersion": preferred, "manualUpgradeRequired": is_other})
    };
    stored.map(row).into()
}

fn describe(offer: &Offer, program: &str) -> String {
    let table = |components: Vec<&ComponentPlan>| {
        let cells = |each: &ComponentPlan| {
            columns::row(&[&each.name, &each.node_name, &each.current_version, &each.new_version])
        };
        columns::table(&["COMPONENT", "NODE", "CURRENT", "TARGET"], components.into_iter().map(cells))
    };
    let (kubelets, others): (Vec<_>, Vec<_>) = offer.components.iter().partition(|each| each.name == "kubelet");
    let mut parts = vec![format!("Upgrade to {}:\n", offer.version), table(others)];
    parts.extend(offer.notes.iter().map(|note| format!("{note}\n")));
    if !kubelets.is_empty() {
        parts.push(format!("Yours to upgrade afterwards, each node drained first:\n{}", table(kubelets)));
    }
    parts.push(format!(
        "The config passes the checks. To upgrade, run:\n\n\t{program} upgrade apply {}\n",
        offer.version
    ));
    parts.join("\n")
}
