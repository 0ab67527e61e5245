//! `upgrade plan`: the versions on offer, in the shape of kubeadm's UpgradePlan.

use kubewright_catalog::{Catalog, Component, Minor, Version};
use kubewright_model::settings::{pod_image, split_image};
use kubewright_model::{Reporter, Result};
use kubewright_planner::addons::{Addon, Owner, Survey};
use kubewright_planner::desired::Part;
use kubewright_planner::plan::Plan;
use kubewright_planner::upgrade::Options;
use kubewright_planner::versions;
use serde::Serialize;

use super::checked_plan;
use crate::input::installed_kubelet;
use crate::probes::Connected;

/// One version that the cluster can move to.
#[derive(Debug, Clone, Serialize)]
pub struct Offer {
    #[serde(skip)]
    pub version: Version,
    pub description: String,
    pub components: Vec<ComponentPlan>,
    /// What is left alone, such as an addon, and why.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// What becomes of one component.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ComponentPlan {
    pub name: String,
    pub current_version: String,
    pub new_version: String,
    /// Empty for an addon.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub node_name: String,
}

/// The version of `options`, which must pass the checks, or else each newer known version that does.
pub fn offers(seen: &Connected, options: &Options, reporter: &dyn Reporter) -> Result<Vec<Offer>> {
    kubewright_planner::upgrade::require_control_plane(seen, "upgrade plan")?;
    super::print_config(seen, options, reporter)?;
    let candidates =
        options.terms.version.clone().map_or_else(|| known_versions(&seen.own_version()), |version| vec![version]);
    let mut offers = Vec::new();
    for target in candidates {
        match checked_plan(seen, &target, &options.terms, reporter) {
            Ok(plan) => {
                plan.warnings.iter().chain(&plan.irreversible).for_each(|warning| reporter.warn(warning));
                crate::apply::rehearse_if_asked(&plan, &seen.stored.documents(), reporter)?;
                offers.push(offer(seen, &target, options, &plan)?);
            }
            // An obstacle to the next minor release must not hide a patch release.
            Err(error) if !offers.is_empty() => {
                if let kubewright_model::Error::Findings { findings, .. } = &error {
                    reporter.findings(findings);
                }
                reporter.warn(&error.full_message());
            }
            Err(error) => return Err(error),
        }
    }
    Ok(offers)
}

/// The newest known patch of this minor release and of the next: the catalogue's, or the installed kubelet's.
fn known_versions(current: &Version) -> Vec<Version> {
    let kubelet = installed_kubelet();
    let newest = |minor| {
        let measured = Catalog::current().release(Minor(minor)).measured_version();
        measured.into_iter().chain(kubelet.clone()).filter(|version| version.minor == minor && version > current).max()
    };
    [current.minor, current.minor.saturating_add(1)].into_iter().filter_map(newest).collect()
}

fn offer(seen: &Connected, target: &Version, options: &Options, plan: &Plan) -> Result<Offer> {
    let next = seen.shared().at_version(target);
    let (mut components, mut notes) = (Vec::new(), plan.notes.clone());
    let mut add = |name: &dyn ToString, node: &str, current: &str, new: &str| {
        let (name, node_name) = (name.to_string(), node.to_owned());
        components.push(ComponentPlan {
            name,
            current_version: current.to_owned(),
            new_version: new.to_owned(),
            node_name,
        });
    };
    let version = target.to_string();
    for (node, kubelet) in versions::kubelets(seen).iter().filter(|(_, kubelet)| *kubelet != target) {
        add(&Component::Kubelet, node, &kubelet.to_string(), &version);
    }
    let running = |component| {
        seen.mirrors.iter().filter_map(move |(node, pods)| Some((node, pod_image(pods.get(&component)?).1)))
    };
    for component in [Component::ApiServer, Component::ControllerManager, Component::Scheduler] {
        running(component).for_each(|(node, current)| add(&component, node, current, &version));
    }
    for (addon, image) in [(Addon::KubeProxy, next.image(Component::KubeProxy)), (Addon::CoreDns, next.coredns_image())]
    {
        let survey = Survey::read(&seen.api, addon, &addon.objects(&next)?)?;
        match survey.owner(&next.cluster) {
            Owner::Kubeadm => add(&addon, "", split_image(survey.image().unwrap_or_default()).1, split_image(&image).1),
            owner => notes.extend(Some(owner.left_alone(addon)).filter(|note| !plan.notes.contains(note))),
        }
    }
    if options.terms.has(Part::Etcd) && next.cluster.etcd.external.is_none() {
        // The plan may take etcd to a patch release first, or leave it where it is.
        let planned = plan.change.pods().find(|pod| pod.name == Component::Etcd.name()).map(|pod| pod.wanted());
        let own = planned.as_ref().or(seen.local.manifests.get(&Component::Etcd));
        let tag = own.map_or(next.etcd_tag(), |pod| pod_image(pod).1);
        running(Component::Etcd).for_each(|(node, current)| add(&Component::Etcd, node, current, tag));
    }
    let is_patch = target.minor == seen.own_version().minor;
    let description =
        if is_patch { format!("version in the v{} series", target.minor()) } else { "stable version".to_owned() };
    Ok(Offer { version: target.clone(), description, components, notes })
}
