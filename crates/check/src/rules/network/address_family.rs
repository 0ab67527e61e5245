use std::net::IpAddr;

use ipnet::IpNet;
use kubewright_catalog::{Component, Minor};
use kubewright_config::Kind;
use kubewright_config::net::{parse_cidrs, parse_ip};
use kubewright_finding::{Finding, Severity};

use crate::{Evidence, OnNode, POD_SUBNET, Rule, SERVICE_SUBNET, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "address-family",
    summary: "IPv4 and IPv6 are mixed in a way that a component refuses",
    explanation: "\
The first Service subnet is the cluster's primary family. From 1.29, and perhaps a little earlier, the API server \
exits if it advertises an address of the other one. Services of a family that Pods lack have no endpoints. The \
kubelet's `node-ip` is one address, or one of each family.

List the same family first everywhere. An IPv6 cluster must set `serviceSubnet`, whose default is IPv4.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const API_SERVER_SEEN_TO_EXIT_SINCE: Minor = Minor(29);

fn family(address: IpAddr) -> &'static str {
    if address.is_ipv4() { "IPv4" } else { "IPv6" }
}

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    findings.extend(subject.flags_named(Component::Kubelet, "node-ip").filter_map(node_ip));
    let Some(cluster) = &subject.documents.cluster else { return };
    let by_flag = subject.flag(Component::ApiServer, "service-cluster-ip-range");
    let services =
        by_flag.map_or_else(|| subject.subnets(SERVICE_SUBNET), |flag| parse_cidrs(flag.value).unwrap_or_default());
    let Some(primary) = services.first() else { return };
    let written = by_flag.map(|flag| flag.value_span.clone());
    let written = written.or_else(|| subject.written(Kind::Cluster, SERVICE_SUBNET).map(|field| field.span()));

    let advertised: Vec<_> = match subject.flag(Component::ApiServer, "advertise-address") {
        Some(flag) => parse_ip(flag.value).map(|address| (address, flag.value_span.clone())).into_iter().collect(),
        None => subject.endpoints().into_iter().filter_map(|endpoint| endpoint.address).collect(),
    };
    let reconciles =
        subject.flag(Component::ApiServer, "endpoint-reconciler-type").is_none_or(|flag| flag.value != "none");
    let is_other =
        |address: &IpAddr| reconciles && !address.is_unspecified() && family(*address) != family(primary.addr());
    for (address, place) in advertised.into_iter().filter(|(address, _)| is_other(address)) {
        let (severity, effect) = match subject.release.minor() >= API_SERVER_SEEN_TO_EXIT_SINCE {
            true => (Severity::Error, "the API server exits at start"),
            false => (Severity::Warning, "Pods cannot reach the API server through its Service"),
        };
        let message = format!(
            "the first Service subnet, {primary}, is {}, but the API server advertises {address}",
            family(primary.addr())
        );
        let finding = Finding::new(RULE.name, severity, place, message)
            .label(effect)
            .help(format!("put an {} range first in `serviceSubnet`, or advertise the other family", family(address)));
        findings.push(written.iter().fold(finding, |all, span| all.related(span.clone(), "the Service subnets")));
    }

    let pods = subject.subnets(POD_SUBNET);
    let is_lacking =
        |service: &&IpNet| !pods.is_empty() && pods.iter().all(|pod| family(pod.addr()) != family(service.addr()));
    if let Some(service) = services.iter().find(is_lacking) {
        let lacking = family(service.addr());
        let finding = Finding::warning(
            RULE.name,
            cluster.span(POD_SUBNET),
            format!("podSubnet has no {lacking} range, but serviceSubnet has {service}"),
        )
        .label(format!("{lacking} Services will have no endpoints"))
        .help("give both fields the same families");
        findings.push(written.iter().fold(finding, |all, span| all.related(span.clone(), "the Service subnets")));
    }
}

fn node_ip(flag: &UserFlag<'_>) -> Option<Finding> {
    let addresses: Vec<_> = flag.items().map(parse_ip).collect::<Option<_>>()?;
    let is_sound = match addresses.as_slice() {
        [] | [_] => true,
        [first, second] => family(*first) != family(*second) && !first.is_unspecified() && !second.is_unspecified(),
        _ => false,
    };
    let message = format!("node-ip is {}, not one address or one real address of each family", flag.value);
    let finding = Finding::error(RULE.name, flag.value_span.clone(), message).label("the kubelet exits at start");
    (!is_sound).then(|| finding.help("give at most one IPv4 and one IPv6 address"))
}
