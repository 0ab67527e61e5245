use kubewright_catalog::{CloudProvider, Component, NameList};
use kubewright_finding::Finding;
use kubewright_gce_conf::GceConf;

use super::providers::{CONFIG, PROVIDER, built_in, host_path, live_flag, volume_labeller};
use crate::{Evidence, FlagSet, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "cloud-config-not-shared",
    summary: "A cloud config reaches only some of the components that need it",
    explanation: "\
Each component reads its own `cloud-config`. One that has a built-in provider and no such flag runs on the provider's \
defaults. The API server needs the file for the `PersistentVolumeLabel` admission plugin: without `multizone = true` \
from gce.conf, it refuses every disk outside its own zone.

Give the same file to each component, and mount it in the static Pods. From 1.31, `kubewright-pv-labeler` labels GCE \
disks in the plugin's place.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// Their kubelets learn all that they need from the machine.
const KUBELET_NEEDS_NONE: [&str; 2] = ["aws", "vsphere"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let sets = subject.flag_sets();
    let mut holders: Vec<_> = sets.iter().filter_map(|set| live_flag(subject, set, CONFIG)).collect();
    holders.sort_by_key(|flag| flag.component != Component::ControllerManager);
    let Some(shared) = holders.first() else { return };
    for set in sets {
        let Some(reason) = need_of(subject, set) else { continue };
        let (component, holder) = (set.component, shared.component);
        let (span, message) = match live_flag(subject, set, CONFIG) {
            None => {
                (&reason.value_span, format!("{component} has no cloud-config, though {holder} reads {}", shared.value))
            }
            Some(own) if component == Component::ApiServer && differ(subject, own, shared) => {
                (&own.value_span, format!("{component}'s cloud-config has other settings than {holder}'s"))
            }
            Some(_) => continue,
        };
        let (effect, mount) = match component {
            Component::ApiServer => ("PersistentVolumeLabel misses settings such as `multizone`", ", and mount it"),
            Component::Kubelet => ("it runs on the provider's defaults", ""),
            _ => ("it runs on the provider's defaults", ", and mount it"),
        };
        findings.push(
            Finding::warning(RULE.name, span.clone(), message)
                .label(effect)
                .help(format!("set cloud-config to {} in {}{mount}", shared.value, set.field))
                .related(shared.value_span.clone(), format!("{holder}'s cloud config")),
        );
    }
}

/// The flag that makes this process read a cloud config.
fn need_of<'s, 'a>(subject: &Subject<'_>, set: &'s FlagSet<'a>) -> Option<&'s UserFlag<'a>> {
    let with_provider = |name, needs: fn(CloudProvider) -> bool| {
        live_flag(subject, set, name).filter(|flag| built_in(subject, flag).is_some_and(needs))
    };
    match set.component {
        Component::ApiServer => {
            subject.release.name(NameList::AdmissionPlugins, "PersistentVolumeLabel")?;
            volume_labeller(set)
        }
        Component::Kubelet => with_provider(PROVIDER, |provider| !KUBELET_NEEDS_NONE.contains(&provider.name)),
        _ => with_provider(PROVIDER, |_| true).or_else(|| with_provider("external-cloud-volume-plugin", |_| true)),
    }
}

/// Whether two gce.conf files would look for disks in different places.
fn differ(subject: &Subject<'_>, one: &UserFlag<'_>, other: &UserFlag<'_>) -> bool {
    let scope = |flag| {
        let conf = GceConf::parse(subject.read(&host_path(subject, flag))?.text()).ok()?;
        Some((conf.manages_whole_region(), conf.project_id))
    };
    scope(one).zip(scope(other)).is_some_and(|(one, other)| one != other)
}
