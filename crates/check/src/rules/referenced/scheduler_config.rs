use kubewright_finding::{Finding, nearest};

use super::decode::Format;
use super::file;
use crate::rules::refusal::{ALWAYS, Field, Releases, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "scheduler-config",
    summary: "The scheduler will refuse its config file",
    explanation: "\
The scheduler exits if the file named by `config` has an apiVersion that the release no longer reads, an unknown key \
or plugin, or invalid plugin arguments. With a config file it also ignores kubeadm's `kubeconfig` flag, so the file \
itself must set `clientConnection.kubeconfig`.

Mend the field that the finding names. Plugins are not judged when a patch gives the scheduler another image.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format =
    Format { groups: "kubescheduler.config.k8s.io", kinds: "KubeSchedulerConfiguration", strict: since(18) };

/// The built-in plugins, parted by spaces, and the releases that may have them.
const PLUGINS: [(&str, Releases); 9] = [
    (
        "DefaultBinder DefaultPreemption ImageLocality InterPodAffinity NodeAffinity NodeName NodePorts \
         NodeResourcesBalancedAllocation NodeResourcesFit NodeUnschedulable NodeVolumeLimits PodTopologySpread \
         PrioritySort TaintToleration VolumeBinding VolumeRestrictions VolumeZone",
        ALWAYS,
    ),
    ("DynamicResources SchedulingGates", since(26)),
    ("NodeDeclaredFeatures GangScheduling", since(35)),
    ("TopologyPlacementGenerator PodGroupPodsCount", since(36)),
    ("DeferredPodScheduling", since(37)),
    ("AzureDiskLimits CinderLimits EBSLimits GCEPDLimits", 0..=30),
    ("SelectorSpread", 0..=28),
    (
        "NodeLabel NodePreferAvoidPods NodeResourcesLeastAllocated NodeResourcesMostAllocated \
         RequestedToCapacityRatio ServiceAffinity",
        0..=22,
    ),
    ("DefaultPodTopologySpread NodeResourceLimits", 0..=19),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| {
        if file.view.image.contains("/kube-scheduler:v1.") {
            FORMAT.decode(file, validate);
        }
    });
}

fn validate(root: &Field<'_>) {
    let has_master = root.inspection.process.is_some_and(|process| process.filled("master").is_some());
    let kubeconfig = root.get("clientConnection.kubeconfig");
    if !kubeconfig.is_filled() && !has_master {
        let help = format!("set it to {}", kubewright_render::paths::SCHEDULER_KUBECONFIG);
        kubeconfig.refuse("is missing, and kubeadm's kubeconfig flag is ignored beside a config file", help);
    }
    root.get("percentageOfNodesToScore").within(0.0..=100.0, "a percentage");
    root.get("parallelism").within(1.0.., "one or more");
    let (first, last) = (root.get("podInitialBackoffSeconds"), root.get("podMaxBackoffSeconds"));
    first.within(1.0..=last.number_or(10.0).unwrap_or(f64::MAX), "from 1 to `podMaxBackoffSeconds`, 10 by default");
    let (lease, renewal) = (root.get("leaderElection.leaseDuration"), root.get("leaderElection.renewDeadline"));
    let is_short = lease
        .number_or(15.0)
        .zip(renewal.number_or(10.0))
        .is_some_and(|(lease, renewal)| lease > 0.0 && lease <= renewal);
    if is_short && !root.get("leaderElection.leaderElect").is(false) {
        lease.refuse("is not above `renewDeadline`", "set both; their defaults are 15s and 10s");
    }
    let profiles = root.get("profiles").items();
    Field::distinct(profiles.iter().map(|profile| profile.get("schedulerName")));
    for profile in &profiles {
        if profiles.len() > 1 {
            profile.get("schedulerName").required();
        }
        plugins(&profile.get("plugins"));
        let configs = profile.get("pluginConfig").items();
        Field::distinct(configs.iter().map(|config| config.get("name")));
        configs.iter().for_each(|config| arguments(root.get("apiVersion").text(), config));
    }
}

fn plugins(points: &Field<'_>) {
    let known = PLUGINS.iter().filter(|(_, releases)| points.is_at(releases.clone()));
    let known = Vec::from_iter(known.flat_map(|(names, _)| names.split(' ')));
    let enabled = points.entries().into_iter().flat_map(|(_, point)| point.get("enabled").items());
    for name in enabled.map(|plugin| plugin.get("name")).filter(|name| !known.contains(&name.text())) {
        let help = match nearest(name.text(), known.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if name.text().contains("Allocated") => "set NodeResourcesFit's `scoringStrategy` instead".to_owned(),
            None => "remove it".to_owned(),
        };
        name.refuse(format!("is `{}`, which is no plugin of this release", name.text()), help);
    }
    let binders_off = points.get("bind.disabled").items().into_iter().map(|plugin| plugin.get("name"));
    for name in binders_off.filter(|name| ["*", "DefaultBinder"].contains(&name.text())) {
        if !points.get("bind.enabled").is_filled() {
            name.refuse("leaves no plugin to bind Pods", "keep DefaultBinder");
        }
    }
}

fn arguments(api_version: &str, config: &Field<'_>) {
    let name = config.get("name").text();
    let Some(schema) = config.inspection.release().schema(api_version, &format!("{name}Args")) else { return };
    FORMAT.decode_as(&config.get("args"), schema, &[], |args| {
        let strategy = args.get("scoringStrategy");
        strategy.get("type").one_of(&["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]);
        strategy
            .get("resources")
            .items()
            .iter()
            .for_each(|resource| resource.get("weight").within(0.0..=100.0, "from 1 to 100"));
        let (defaulting, constraints) = (args.get("defaultingType"), args.get("defaultConstraints").items());
        defaulting.one_of(&["System", "List"]);
        if !constraints.is_empty() && ["", "System"].contains(&defaulting.text()) && !api_version.ends_with("v1beta1") {
            defaulting.refuse("must be List when there are `defaultConstraints`", "set it to List");
        }
        constraints.iter().for_each(|constraint| constraint.get("labelSelector").forbidden("in a default constraint"));
    });
}
