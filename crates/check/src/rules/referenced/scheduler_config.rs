use kubewright_finding::{Finding, nearest};

use super::contents::Holds;
use super::decode::Format;
use super::file::{self, File};
use super::scheduler_arguments;
use crate::rules::refusal::{ALWAYS, Field, Outcome, Releases, TRIED, forms, since};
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

/// The extension points, and the built-in plugins that serve each in any release of [`TRIED`].
const POINTS: [(&str, &str); 12] = [
    ("preEnqueue", "DefaultPreemption DynamicResources SchedulingGates"),
    ("queueSort", "PrioritySort"),
    (
        "preFilter",
        "DynamicResources InterPodAffinity NodeAffinity NodePorts NodeResourcesFit NodeVolumeLimits PodTopologySpread \
         VolumeBinding VolumeRestrictions VolumeZone",
    ),
    (
        "filter",
        "DynamicResources InterPodAffinity NodeAffinity NodeName NodePorts NodeResourcesFit NodeUnschedulable \
         NodeVolumeLimits PodTopologySpread TaintToleration VolumeBinding VolumeRestrictions VolumeZone",
    ),
    ("postFilter", "DefaultPreemption DynamicResources"),
    (
        "preScore",
        "DynamicResources InterPodAffinity NodeAffinity NodeResourcesBalancedAllocation NodeResourcesFit \
         PodTopologySpread TaintToleration VolumeBinding",
    ),
    (
        "score",
        "DynamicResources ImageLocality InterPodAffinity NodeAffinity NodeResourcesBalancedAllocation NodeResourcesFit \
         PodTopologySpread TaintToleration VolumeBinding",
    ),
    ("reserve", "DynamicResources VolumeBinding"),
    ("permit", ""),
    ("preBind", "DynamicResources VolumeBinding"),
    ("bind", "DefaultBinder"),
    ("postBind", "DynamicResources"),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| {
        if file.view.image.contains("/kube-scheduler:v1.") {
            FORMAT.decode(file, |root| {
                validate(root);
                if root.is_at(TRIED) {
                    election(root);
                    extenders(file, &root.get("extenders").items());
                    profiles(&root.get("profiles").items());
                }
            });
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
    let is_short =
        lease.nonzero_or(15.0).zip(renewal.nonzero_or(10.0)).is_some_and(|(lease, renewal)| lease <= renewal);
    if is_short && !root.get("leaderElection.leaderElect").is(false) {
        lease.refuse("is not above `renewDeadline`", "set both; their defaults are 15s and 10s");
    }
    if !first.is_set() {
        last.within(1.0.., "one or more");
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
        args.get("kind").one_of(&[&format!("{name}Args")]);
        args.get("apiVersion").one_of(&[api_version]);
        scheduler_arguments::validate(api_version, name, args);
    });
}

fn election(root: &Field<'_>) {
    root.get("clientConnection.burst").within(0.0.., "zero or more");
    let election = root.get("leaderElection");
    if election.get("leaderElect").is(false) {
        return;
    }
    election.get("resourceLock").one_of(&["leases"]);
    let (renewal, retry) = (election.get("renewDeadline"), election.get("retryPeriod"));
    retry.within(0.0.., "above zero");
    if renewal.nonzero_or(10.0).zip(retry.nonzero_or(2.0)).is_some_and(|(renewal, retry)| renewal <= 1.2 * retry) {
        renewal.refuse("is not above 1.2 times `retryPeriod`", "set both; their defaults are 10s and 2s");
    }
}

fn extenders(file: &File<'_>, extenders: &[Field<'_>]) {
    let mut names = Vec::new();
    for extender in extenders {
        if extender.get("prioritizeVerb").is_filled() {
            extender.get("weight").required().within(1.0.., "one or more");
        }
        names.extend(extender.get("managedResources").items().iter().map(|resource| resource.get("name")));
        let tls = extender.get("tlsConfig");
        file.require_content(&tls.get("caFile"), Holds::Authorities);
        if tls.get("certFile").is_filled() && tls.get("keyFile").is_filled() {
            file.require_pair(&tls.get("certFile"), &tls.get("keyFile"), Outcome::Obeys);
        }
        if tls.get("caFile").is_filled() && tls.get("insecure").is(true) {
            tls.get("insecure").forbidden("beside a certificate authority");
        }
    }
    let is_extended = |name: &str| name.contains('/') && !name.contains("kubernetes.io/") && forms::is_label_key(name);
    names.iter().for_each(|name| name.required().form(is_extended, "an extended resource such as example.com/gpu"));
    Field::distinct(names);
    for second in extenders.iter().map(|extender| extender.get("bindVerb")).filter(Field::is_filled).skip(1) {
        second.refuse("is set for a second extender", "only one may bind");
    }
}

fn profiles(profiles: &[Field<'_>]) {
    for profile in profiles {
        profile.get("percentageOfNodesToScore").within(0.0..=100.0, "a percentage");
        if profiles.len() == 1 && profile.get("schedulerName").is_set() {
            profile.get("schedulerName").required();
        }
        let points = profile.get("plugins");
        let names = |list: &str| Vec::from_iter(points.get(list).items().iter().map(|plugin| plugin.get("name")));
        points.entries().iter().for_each(|(point, _)| Field::distinct(names(&format!("{point}.enabled"))));
        let is_built_in = |name: &Field<'_>| PLUGINS[0].0.split(' ').any(|known| known == name.text());
        for (point, served_by) in POINTS {
            let is_misplaced =
                |name: &Field<'_>| is_built_in(name) && !served_by.split(' ').any(|it| it == name.text());
            for name in names(&format!("{point}.enabled")).into_iter().filter(is_misplaced) {
                name.refuse(format!("is {}, which has no {point} step", name.text()), "enable it under `multiPoint`");
            }
        }
        for (point, plugin) in [("queueSort", "PrioritySort"), ("bind", "DefaultBinder")] {
            let lists = |list: &str, wanted: &[&str]| names(list).into_iter().find(|it| wanted.contains(&it.text()));
            let by_default = lists("multiPoint.enabled", &[plugin]).is_none();
            let off_everywhere = lists("multiPoint.disabled", &["*", plugin]).filter(|_| by_default);
            let off = off_everywhere.or(lists("queueSort.disabled", &["*", plugin]).filter(|_| point == "queueSort"));
            if let Some(name) = off.filter(|_| !points.get(point).get("enabled").is_filled()) {
                name.refuse(format!("leaves no {point} plugin"), format!("keep {plugin}"));
            }
        }
    }
}
