use ipnet::IpNet;
use kubewright_catalog::{Component, Minor};
use kubewright_config::Kind;
use kubewright_config::net::parse_cidrs;
use kubewright_finding::{Finding, Span};

use crate::{Evidence, OnNode, POD_SUBNET, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "node-mask",
    summary: "The size of each node's Pod range does not fit the Pod subnet, its families or `maxPods`",
    explanation: "\
The controller manager cuts `podSubnet` into one range for each node: /24 and /64 unless told otherwise. It exits if \
a dual-stack cluster uses `node-cidr-mask-size`, if a mask is given for a family that the cluster lacks, if the mask \
does not fit the subnet, or if it is to allocate with no subnet at all. kubeadm checks only some of this.

Use `node-cidr-mask-size-ipv4` and `node-cidr-mask-size-ipv6`, and leave room for every node and for `maxPods`.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const EITHER: &str = "node-cidr-mask-size";
const OF_IPV4: &str = "node-cidr-mask-size-ipv4";
const OF_IPV6: &str = "node-cidr-mask-size-ipv6";
const EXITS: &str = "the controller manager exits at start";
/// The controller manager hands out at most 2^16 ranges of IPv6.
const MOST_NODE_BITS: u8 = 16;
/// Before this, the flags depended on a feature gate.
const DUAL_STACK_SINCE: Minor = Minor(21);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(cluster) = &subject.documents.cluster else { return };
    let flag = |name| subject.flag(Component::ControllerManager, name);
    let is_clouds = flag("cidr-allocator-type").is_some_and(|allocator| allocator.value != "RangeAllocator");
    let is_off = flag("controllers")
        .is_some_and(|list| list.items().any(|name| name.starts_with("-node") && name.contains("ipam")));
    let switch = flag("allocate-node-cidrs");
    if is_clouds || is_off || switch.is_some_and(|switch| switch.as_bool() != Some(true)) {
        return;
    }
    let has_field = !cluster.networking.pod_subnet.is_empty() || cluster.is_unknown(POD_SUBNET);
    if let Some(switch) = switch.filter(|_| !has_field && flag("cluster-cidr").is_none()) {
        let message = "allocate-node-cidrs is on, but there is no podSubnet to allocate from";
        findings.push(
            Finding::error(RULE.name, switch.value_span.clone(), message)
                .label(EXITS)
                .help("set `networking.podSubnet`"),
        );
    }
    let subnets = flag("cluster-cidr")
        .map_or_else(|| subject.subnets(POD_SUBNET), |flag| parse_cidrs(flag.value).unwrap_or_default());
    if subnets.is_empty() || !has_field && switch.is_none() || subject.release.minor() < DUAL_STACK_SINCE {
        return;
    }
    let misused = misused_flags(subject, &subnets);
    if misused.is_empty() {
        findings.extend(subnets.iter().filter_map(|subnet| size(subject, *subnet, cluster.span(POD_SUBNET))));
    }
    findings.extend(misused);
}

fn own_flag(subnet: &IpNet) -> &'static str {
    if subnet.addr().is_ipv4() { OF_IPV4 } else { OF_IPV6 }
}

/// To the controller manager a mask of 0 is one that is not given.
fn mask_flag<'s, 'a>(subject: &'s Subject<'a>, name: &str) -> Option<&'s UserFlag<'a>> {
    subject.flag(Component::ControllerManager, name).filter(|flag| flag.value != "0")
}

fn misused_flags(subject: &Subject<'_>, subnets: &[IpNet]) -> Vec<Finding> {
    let flag = |name| mask_flag(subject, name);
    let misuse = |name| {
        let (problem, help) = match name {
            EITHER if subnets.len() > 1 => {
                ("is not allowed in a dual-stack cluster", format!("use {OF_IPV4} and {OF_IPV6}"))
            }
            EITHER if flag(OF_IPV4).or(flag(OF_IPV6)).is_some() => {
                ("is not allowed beside a mask for one family", "delete it".to_owned())
            }
            OF_IPV4 | OF_IPV6 if subnets.iter().all(|subnet| own_flag(subnet) != name) => {
                ("is for a family that podSubnet lacks", "delete it, or add that family to both subnets".to_owned())
            }
            _ => return None,
        };
        Some(
            Finding::error(RULE.name, flag(name)?.name_span.clone(), format!("{name} {problem}"))
                .label(EXITS)
                .help(help),
        )
    };
    [EITHER, OF_IPV4, OF_IPV6].into_iter().filter_map(misuse).collect()
}

fn size(subject: &Subject<'_>, subnet: IpNet, field: Span) -> Option<Finding> {
    let flag = [EITHER, own_flag(&subnet)].into_iter().find_map(|name| mask_flag(subject, name));
    let mask: u8 = flag.map_or(Some(if subnet.addr().is_ipv4() { 24 } else { 64 }), |flag| flag.value.parse().ok())?;
    let place = flag.map_or(field, |flag| flag.value_span.clone());
    let name = flag.map_or(own_flag(&subnet), |flag| flag.name);
    let help = format!("resize podSubnet, or change {name}");
    let fits = |bits: &u8| mask <= subnet.max_prefix_len() && (subnet.addr().is_ipv4() || *bits <= MOST_NODE_BITS);
    let Some(node_bits) = mask.checked_sub(subnet.prefix_len()).filter(fits) else {
        let finding =
            Finding::error(RULE.name, place, format!("{subnet} cannot be cut into ranges of /{mask} ({name})"));
        // kubeadm's own validation sees the other flags.
        let is_unseen = name == EITHER || subject.flag(Component::ControllerManager, "cluster-cidr").is_some();
        return is_unseen.then(|| finding.label(EXITS).help(help));
    };
    if node_bits == 0 {
        let message = format!("podSubnet {subnet} holds only one node's range of /{mask}");
        return Some(
            Finding::warning(RULE.name, place, message).label("a second node gets no Pod addresses").help(help),
        );
    }
    // The first, the last and the gateway's are not for Pods.
    let addresses = 1u64.checked_shl((subnet.max_prefix_len() - mask).into())?.saturating_sub(3);
    let (most_pods, place) = max_pods(subject).filter(|(most, _)| *most > addresses)?;
    let message = format!("maxPods is {most_pods}, but each node's /{mask} has {addresses} addresses for Pods");
    Some(
        Finding::warning(RULE.name, place, message)
            .label("the Pods past that get no address")
            .help(format!("lower it, or lower {name}")),
    )
}

fn max_pods(subject: &Subject<'_>) -> Option<(u64, Span)> {
    match subject.flag(Component::Kubelet, "max-pods") {
        Some(flag) => Some((flag.value.parse().ok()?, flag.value_span.clone())),
        None => {
            subject.node(Kind::Kubelet, "maxPods").and_then(|node| Some((node.to_json().as_u64()?, node.span.clone())))
        }
    }
}
