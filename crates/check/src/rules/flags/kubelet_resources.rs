//! The kubelet's settings for what it reserves, when it evicts, and how it shares out CPUs and memory.

use kubewright_config::shape::quantity;

use crate::rules::refusal::{Field, TRIED, advice, forms};

const SIGNALS: [&str; 9] = [
    "memory.available",
    "allocatableMemory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
    "pid.available",
];
const RESOURCES: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "pid"];
const RESERVATIONS: [&str; 2] = ["kubeReserved", "systemReserved"];
const CPU_OPTIONS: [&str; 6] = [
    "align-by-socket",
    "distribute-cpus-across-cores",
    "distribute-cpus-across-numa",
    "full-pcpus-only",
    "prefer-align-cpus-by-uncorecache",
    "strict-cpu-reservation",
];
const MOST_NUMA_NODES: &str = "max-allowable-numa-nodes";
const DEFAULT_MEMORY_THRESHOLD: f64 = 100.0 * 1024.0 * 1024.0;

/// What is wrong whatever the other fields are.
pub(super) fn single_fields(root: &Field<'_>) {
    for limit in ["evictionHard", "evictionSoft"].iter().flat_map(|map| values(root, map, &SIGNALS)) {
        let is_limit = |text: &str| quantity(text).is_some_and(|amount| amount > 0.0) || percentage(text).is_some();
        limit.form(is_limit, "a quantity above zero such as 100Mi, or a percentage");
    }
    for period in values(root, "evictionSoftGracePeriod", &SIGNALS) {
        period.form(|text| forms::seconds(text).is_some_and(|time| time >= 0.0), "a duration such as 1m30s");
    }
    for amount in RESERVATIONS.iter().flat_map(|map| values(root, map, &RESOURCES)) {
        amount.form(is_amount, "a quantity such as 100m or 1Gi");
    }
    root.get("reservedSystemCPUs").form(is_cpu_set, "a list of CPUs such as 0,2-3");
    if !root.is_at(TRIED) {
        return;
    }
    for amount in values(root, "evictionMinimumReclaim", &SIGNALS) {
        let is_share = |text: &str| text.strip_suffix('%').and_then(|n| n.parse().ok()).is_some_and(|n: f64| n > 0.0);
        amount.form(|text| is_amount(text) || is_share(text), "a quantity such as 100Mi, or a percentage above zero");
    }
    for share in values(root, "qosReserved", &["memory"]) {
        share.form(|text| percentage(text).is_some() && !text.contains('.'), "a whole percentage such as 50%");
    }
    let mut seen = std::collections::HashSet::new();
    for node in root.get("reservedMemory").items() {
        for (name, limit) in node.get("limits").entries() {
            if name != "memory" && !name.starts_with("hugepages-") {
                limit.refuse("is no kind of memory", "use `memory`, or a name such as hugepages-2Mi");
            } else if amount(&limit) == Some(0.0) {
                limit.refuse("cannot be zero", "remove it");
            } else if node.get("numaNode").number_or(0.0).is_some_and(|id| !seen.insert((id.to_bits(), name))) {
                limit.refuse("is given twice for one NUMA node", "keep one");
            }
        }
    }
}

/// What is wrong beside the other fields, all of which must be known.
pub(super) fn dependent_fields(root: &Field<'_>) {
    let periods = root.get("evictionSoftGracePeriod");
    for (signal, limit) in root.get("evictionSoft").entries().iter().filter(|_| !periods.is_unknown()) {
        let is_off = ["0%", "100%"].contains(&limit.text());
        if !is_off && periods.node().and_then(|periods| periods.get(signal)).is_none() {
            limit.refuse("has no grace period", format!("add {signal} to `evictionSoftGracePeriod`"));
        }
    }
    let cpus = |map| Some(root.get(map).get("cpu")).filter(|cpu| cpu.is_set() || cpu.is_unknown());
    let reserves_cpu = RESERVATIONS.into_iter().filter_map(cpus).any(|cpu| amount(&cpu) != Some(0.0))
        || root.get("reservedSystemCPUs").is_filled();
    if root.get("cpuManagerPolicy").text() == "static" && !reserves_cpu {
        let help = "set `reservedSystemCPUs`, or `cpu` in `kubeReserved` or `systemReserved`";
        root.get("cpuManagerPolicy").refuse("is `static`, but no CPU is reserved", help);
    }
    if root.is_at(TRIED) {
        cpu_options(root);
        topology_options(root);
        static_memory(root);
    }
}

/// The values of a map whose keys must be among `keys`.
fn values<'a>(root: &Field<'a>, map: &str, keys: &[&str]) -> Vec<Field<'a>> {
    let (known, unknown): (Vec<_>, Vec<_>) =
        root.get(map).entries().into_iter().partition(|(key, _)| keys.contains(key));
    for (key, value) in unknown {
        value.refuse("is not something that the kubelet knows", advice(key, keys.iter().copied()));
    }
    known.into_iter().map(|(_, value)| value.required().clone()).collect()
}

fn cpu_options(root: &Field<'_>) {
    let (policy, options) = (root.get("cpuManagerPolicy"), root.get("cpuManagerPolicyOptions"));
    if policy.text() == "static" {
        for option in values(root, "cpuManagerPolicyOptions", &CPU_OPTIONS) {
            option.form(|text| forms::boolean(text).is_some(), "true or false");
        }
        root.needs_gate("cpuManagerPolicyOptions.align-by-socket", "CPUManagerPolicyAlphaOptions");
    } else if ["", "none"].contains(&policy.text()) && !policy.is_unknown() && !options.entries().is_empty() {
        options.refuse("needs the static policy", "set `cpuManagerPolicy` to static, or remove the options");
    }
}

fn topology_options(root: &Field<'_>) {
    if ["", "none"].contains(&root.get("topologyManagerPolicy").text()) {
        return;
    }
    values(root, "topologyManagerPolicyOptions", &["prefer-closest-numa-nodes", MOST_NUMA_NODES]);
    let options = root.get("topologyManagerPolicyOptions");
    options.get("prefer-closest-numa-nodes").form(|text| forms::boolean(text).is_some(), "true or false");
    options.get(MOST_NUMA_NODES).form(|text| text.parse().is_ok_and(|count: u32| count >= 8), "8 or more");
}

/// The static policy must be told on which NUMA nodes the memory lies that Pods do not get.
fn static_memory(root: &Field<'_>) {
    let (policy, nodes) = (root.get("memoryManagerPolicy"), root.get("reservedMemory"));
    let by_flag = root.inspection.process.is_some_and(|process| process.get("reserved-memory").is_some());
    if policy.text() != "Static" || by_flag || nodes.is_unknown() {
        return;
    }
    let or_zero = |field: Field<'_>| if field.is_set() || field.is_unknown() { amount(&field) } else { Some(0.0) };
    let hard = root.get("evictionHard");
    let threshold = match hard.entries().into_iter().find(|(signal, _)| *signal == SIGNALS[0]) {
        Some((_, limit)) => amount(&limit),
        None if hard.is_unknown() => None,
        None if hard.entries().is_empty() || root.get("mergeDefaultEvictionSettings").is(true) => {
            Some(DEFAULT_MEMORY_THRESHOLD)
        }
        None => Some(0.0),
    };
    let reserved = RESERVATIONS.iter().map(|map| or_zero(root.get(map).get("memory")));
    let kept: Option<f64> = reserved.chain([threshold]).sum();
    let placed: Option<f64> = nodes.items().iter().map(|node| or_zero(node.get("limits.memory"))).sum();
    let help = "make `reservedMemory` add up to the memory of `kubeReserved`, `systemReserved` and `evictionHard`";
    match (placed, kept) {
        _ if !nodes.is_filled() => policy.refuse("is `Static`, which needs `reservedMemory`", help),
        (Some(placed), Some(kept)) if (placed - kept).abs() >= 1.0 => {
            nodes.refuse(format!("adds up to {placed} bytes, but {kept} are kept from Pods"), help);
        }
        _ => {}
    }
}

fn amount(field: &Field<'_>) -> Option<f64> {
    quantity(field.text()).or_else(|| field.number().filter(|_| field.text().is_empty()))
}

fn is_amount(text: &str) -> bool {
    quantity(text).is_some_and(|amount| amount >= 0.0)
}

fn percentage(text: &str) -> Option<f64> {
    text.strip_suffix('%')?.parse().ok().filter(|share| (0.0..=100.0).contains(share))
}

fn is_cpu_set(text: &str) -> bool {
    text.split(',').all(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse::<u32>().ok().zip(last.parse::<u32>().ok()).is_some_and(|(first, last)| first <= last)
    })
}
