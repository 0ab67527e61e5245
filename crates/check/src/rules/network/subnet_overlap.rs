use std::collections::HashSet;

use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::{parse_endpoint, parse_ip};
use kubewright_finding::Finding;

use crate::{Evidence, OnNode, POD_SUBNET, Rule, SERVICE_SUBNET, Subject};

pub(super) const RULE: Rule = Rule {
    name: "subnet-overlap",
    summary: "The Pod or Service subnet overlaps the other, or holds a node's address",
    explanation: "\
kubeadm does not compare the subnets with each other or with the nodes. An address in two of them is routed to only \
one owner, so the cluster starts and later loses a Pod, a Service or a node when that address is handed out.

Choose three ranges that do not touch. They cannot be changed once the cluster exists.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(cluster) = &subject.documents.cluster else { return };
    let (pods, services) = (subject.subnets(POD_SUBNET), subject.subnets(SERVICE_SUBNET));
    for (pod, service) in pods.iter().flat_map(|pod| services.iter().map(move |service| (pod, service))) {
        if pod.contains(service) || service.contains(pod) {
            let message = format!("podSubnet {pod} overlaps serviceSubnet {service}");
            let finding = Finding::warning(RULE.name, cluster.span(POD_SUBNET), message)
                .label("a Pod and a Service may get one address")
                .help("choose ranges that do not touch");
            let written = subject.written(Kind::Cluster, SERVICE_SUBNET);
            findings.push(written.iter().fold(finding, |all, other| all.related(other.span(), "the Services")));
        }
    }
    let shared = subject.written(Kind::Cluster, "controlPlaneEndpoint");
    let shared = shared.and_then(|written| Some((parse_ip(parse_endpoint(written.text)?.0)?, written.span())));
    let kubelets = subject.flags_named(Component::Kubelet, "node-ip");
    let kubelets =
        kubelets.flat_map(|flag| flag.items().filter_map(|item| Some((parse_ip(item)?, flag.span_of(item)))));
    let advertised = subject.endpoints().into_iter().filter_map(|endpoint| endpoint.address);
    let mut seen = HashSet::new();
    for (address, place) in advertised.chain(shared).chain(kubelets).filter(|(address, _)| seen.insert(*address)) {
        for (field, subnets) in [(POD_SUBNET, &pods), (SERVICE_SUBNET, &services)] {
            let Some(subnet) = subnets.iter().find(|subnet| subnet.contains(&address)) else { continue };
            let message = format!("the node's address {address} lies inside `{field}`, {subnet}");
            findings.push(
                Finding::warning(RULE.name, place.clone(), message)
                    .label("traffic to the nodes may be sent into the cluster")
                    .help(format!("set `{field}` to a range that the nodes' network does not use"))
                    .related(cluster.span(field), "the subnet"),
            );
        }
    }
}
