use std::net::Ipv4Addr;

use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::{parse_endpoint, parse_ip};
use kubewright_finding::{Finding, Severity};

use super::is_link_local;
use crate::rules::refusal::forms::port_range;
use crate::{Endpoint, Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "endpoint-unreachable",
    summary: "The API server's address or port is one where it cannot listen or be reached",
    explanation: "\
`controlPlaneEndpoint` is where clients go and `bindPort` is where the API server listens. When the endpoint is the \
node's own address and the ports differ, something else must forward between them. The port must also be free of the \
node's other components, and outside the range of NodePorts. kubeadm refuses to advertise a link-local or multicast \
address, and swaps a loopback one for another of that interface, if there is one.

Make the ports agree, and advertise an address that other nodes can reach.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const TAKEN: [(u16, &str); 8] = [
    (2379, "etcd"),
    (2380, "etcd"),
    (2381, "etcd"),
    (10248, "the kubelet"),
    (10250, "the kubelet"),
    (10256, "kube-proxy"),
    (10257, "the controller manager"),
    (10259, "the scheduler"),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for endpoint in subject.endpoints() {
        findings.extend(shared_port(subject, &endpoint));
        findings.extend(taken_port(subject, &endpoint));
        findings.extend(node_ports(subject, &endpoint));
        findings.extend(address(&endpoint));
    }
}

fn shared_port(subject: &Subject<'_>, endpoint: &Endpoint) -> Option<Finding> {
    let written = subject.written(Kind::Cluster, "controlPlaneEndpoint")?;
    let (host, port) = parse_endpoint(written.text)?;
    let (port, bound) = port.zip(endpoint.port).filter(|(port, bound)| port != bound)?;
    let by_address = endpoint.address.as_ref().is_some_and(|(address, _)| parse_ip(host) == Some(*address));
    let by_name = subject.written(endpoint.kind, "nodeRegistration.name").is_some_and(|name| name.text == host);
    let message = format!("controlPlaneEndpoint is this node's port {port}, but the API server listens on {bound}");
    let finding = Finding::warning(RULE.name, written.span(), message)
        .label("unless a proxy listens there, no client can connect")
        .help(format!("set `localAPIEndpoint.bindPort: {port}`, or use port {bound} here"));
    let places = endpoint.port_span.iter().chain(endpoint.address.iter().map(|(_, place)| place));
    (by_address || by_name).then(|| places.fold(finding, |all, place| all.related(place.clone(), "this node")))
}

fn taken_port(subject: &Subject<'_>, endpoint: &Endpoint) -> Option<Finding> {
    let (port, owner) = TAKEN.into_iter().find(|(port, _)| endpoint.port == Some(*port))?;
    if owner == "etcd" && subject.node(Kind::Cluster, "etcd.external").is_some() {
        return None;
    }
    let finding =
        Finding::error(RULE.name, endpoint.port_span.clone()?, format!("bindPort {port} is a port of {owner}"));
    Some(finding.label("one of the two cannot start").help("choose another, such as 6443"))
}

fn node_ports(subject: &Subject<'_>, endpoint: &Endpoint) -> Option<Finding> {
    let flag = subject.flag(Component::ApiServer, "service-node-port-range")?;
    let range = port_range(flag.value).map(|(first, last)| first..=last)?;
    let own = endpoint.port.map(|port| (port, "the API server"));
    let (port, owner) = own.into_iter().chain(TAKEN).find(|(port, _)| range.contains(port))?;
    let message = format!("service-node-port-range {} holds {port}, a port of {owner}", flag.value);
    // Nobody widens the range by accident, and few of its ports are ever given out at random.
    let finding = Finding::note(RULE.name, flag.value_span.clone(), message)
        .label("a Service may be given it and take its traffic");
    Some(finding.help("start the range above 10259"))
}

fn address(endpoint: &Endpoint) -> Option<Finding> {
    let (address, place) = endpoint.address.clone()?;
    let is_refused = is_link_local(address) || address.is_multicast() || address == Ipv4Addr::BROADCAST;
    let (severity, effect) = match address.is_loopback() {
        true => (Severity::Warning, "kubeadm fails unless the loopback interface also has a routable address"),
        false if is_refused => (Severity::Error, "kubeadm refuses it"),
        false => return None,
    };
    let finding = Finding::new(
        RULE.name,
        severity,
        place,
        format!("advertiseAddress {address} cannot be reached from other nodes"),
    );
    Some(finding.label(effect).help("use the node's own address, or leave it out"))
}
