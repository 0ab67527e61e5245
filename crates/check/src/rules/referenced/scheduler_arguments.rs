//! The arguments of the scheduler's plugins.

use crate::rules::refusal::{Field, TRIED, forms, since};

const LABEL: &str = "a name such as example.com/gpu";
const PERCENTAGE: &str = "from 0 to 100";

/// Judges the decoded `args` of the plugin `name`.
pub(super) fn validate(api_version: &str, name: &str, args: &Field<'_>) {
    let strategy = args.get("scoringStrategy");
    strategy.get("type").one_of(&["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]);
    for resource in strategy.get("resources").items() {
        resource.get("weight").within(0.0..=100.0, "from 1 to 100");
    }
    let (defaulting, constraints) = (args.get("defaultingType"), args.get("defaultConstraints").items());
    defaulting.one_of(&["System", "List"]);
    if !constraints.is_empty() && ["", "System"].contains(&defaulting.text()) && !api_version.ends_with("v1beta1") {
        defaulting.refuse("must be List when there are `defaultConstraints`", "set it to List");
    }
    constraints.iter().for_each(|constraint| constraint.get("labelSelector").forbidden("in a default constraint"));
    if !args.is_at(TRIED) {
        return;
    }
    match name {
        "DefaultPreemption" => preemption(args),
        "DynamicResources" => args.get("filterTimeout").within(0.0.., "zero or more"),
        "InterPodAffinity" => args.get("hardPodAffinityWeight").within(0.0..=100.0, PERCENTAGE),
        "NodeAffinity" => affinity(&args.get("addedAffinity")),
        "NodeResourcesBalancedAllocation" => balance(&args.get("resources").items()),
        "NodeResourcesFit" => fit(args),
        "PodTopologySpread" => spread(&constraints),
        "VolumeBinding" => binding(args),
        _ => {}
    }
}

fn preemption(args: &Field<'_>) {
    let (share, count) = (args.get("minCandidateNodesPercentage"), args.get("minCandidateNodesAbsolute"));
    share.within(0.0..=100.0, PERCENTAGE);
    count.within(0.0.., "zero or more");
    if share.number() == Some(0.0) && count.number() == Some(0.0) {
        count.refuse("cannot be 0 while `minCandidateNodesPercentage` is", "raise one of them");
    }
}

fn affinity(affinity: &Field<'_>) {
    let required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms").items();
    let preferred = affinity.get("preferredDuringSchedulingIgnoredDuringExecution").items();
    let weighed = preferred.iter().filter(|term| term.get("weight").is_in_use()).map(|term| term.get("preference"));
    for term in required.into_iter().chain(weighed) {
        term.get("matchExpressions").items().iter().for_each(label_requirement);
        for requirement in term.get("matchFields").items() {
            requirement.get("operator").required().one_of(&["In", "NotIn"]);
            if let Some(second) = requirement.get("values").required().items().get(1) {
                second.refuse("is a second value, and a field takes one", "remove it");
            }
        }
    }
}

fn label_requirement(requirement: &Field<'_>) {
    let (operator, values) = (requirement.get("operator"), requirement.get("values"));
    requirement.get("key").required().form(forms::is_label_key, LABEL);
    operator.required().one_of(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
    values.items().iter().for_each(|value| value.form(forms::is_label_value, "a label's value"));
    match operator.text() {
        "In" | "NotIn" => _ = values.required(),
        "Gt" | "Lt" => values.required().items().iter().for_each(|n| n.form(|n| n.parse::<i64>().is_ok(), "a number")),
        "Exists" | "DoesNotExist" => values.forbidden("for this operator"),
        _ => {}
    }
}

fn balance(resources: &[Field<'_>]) {
    resources.iter().for_each(|resource| resource.get("weight").within(0.0..=1.0, "1"));
    Field::distinct(resources.iter().map(|resource| resource.get("name")));
}

fn fit(args: &Field<'_>) {
    args.get("ignoredResources").items().iter().for_each(|name| name.required().form(forms::is_label_key, LABEL));
    for group in args.get("ignoredResourceGroups").items() {
        group.required().form(forms::is_label_value, "a prefix such as example.com, with no slash");
    }
    let strategy = args.get("scoringStrategy");
    let ratio = strategy.get("requestedToCapacityRatio");
    if strategy.is_set() && strategy.get("type").required().text() == "RequestedToCapacityRatio" || ratio.is_set() {
        shape(&ratio.get("shape"));
    }
}

fn shape(shape: &Field<'_>) {
    let mut last = -1.0;
    for point in shape.required().items() {
        let utilization = point.get("utilization");
        point.get("score").within(0.0..=10.0, "from 0 to 10");
        match utilization.number_or(0.0) {
            Some(share) if share <= last || share > 100.0 => {
                utilization.refuse("is out of range", "it must be at most 100, and above that of the point before");
            }
            share => last = share.unwrap_or(last),
        }
    }
}

fn spread(constraints: &[Field<'_>]) {
    for constraint in constraints {
        constraint.get("maxSkew").required().within(1.0.., "one or more");
        constraint.get("topologyKey").required().form(forms::is_label_key, LABEL);
        constraint.get("whenUnsatisfiable").required().one_of(&["DoNotSchedule", "ScheduleAnyway"]);
    }
    for action in ["DoNotSchedule", "ScheduleAnyway"] {
        let alike = constraints.iter().filter(|constraint| constraint.get("whenUnsatisfiable").text() == action);
        Field::distinct(alike.map(|constraint| constraint.get("topologyKey")));
    }
}

fn binding(args: &Field<'_>) {
    args.get("bindTimeoutSeconds").within(0.0.., "zero or more");
    args.needs_gate("shape", if args.is_at(since(33)) { "StorageCapacityScoring" } else { "VolumeCapacityPriority" });
    if args.get("shape").is_filled() {
        shape(&args.get("shape"));
    }
}
