use std::net::IpAddr;

use ipnet::IpNet;
use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::{parse_cidr, parse_ip};
use kubewright_finding::{Finding, Span};

use crate::{Evidence, OnNode, POD_SUBNET, Rule, SERVICE_SUBNET, Subject, span_within};

pub(super) const RULE: Rule = Rule {
    name: "host-bits",
    summary: "A range is not written at its first address, so it is another range than it seems",
    explanation: "\
Kubernetes clears the bits that the mask does not cover, and says nothing: `10.104.0.0/12` is `10.96.0.0/12`. Services \
or Pods then get addresses below the written one, which may belong to something else, and whatever is derived from the \
text, such as a DNS address in another file, is wrong.

Write the range's first address, or a mask that starts at the written one. Only you know which was meant.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// Each holds one range, several with commas, or a list.
const FIELDS: [(Kind, &str); 6] = [
    (Kind::Cluster, SERVICE_SUBNET),
    (Kind::Cluster, POD_SUBNET),
    (Kind::Kubelet, "podCIDR"),
    (Kind::KubeProxy, "clusterCIDR"),
    (Kind::KubeProxy, "nodePortAddresses"),
    (Kind::KubeProxy, "ipvs.excludeCIDRs"),
];

const FLAGS: [(Component, &str); 4] = [
    (Component::ApiServer, "service-cluster-ip-range"),
    (Component::ControllerManager, "service-cluster-ip-range"),
    (Component::ControllerManager, "cluster-cidr"),
    (Component::Kubelet, "pod-cidr"),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for (kind, field) in FIELDS {
        for written in subject.written(kind, field).into_iter().chain(subject.written_items(kind, field)) {
            findings.extend(
                written.text.split(',').filter_map(|range| judge(&format!("`{field}`"), range, &written.node.span)),
            );
        }
    }
    for flag in FLAGS.into_iter().flat_map(|(component, name)| subject.flags_named(component, name)) {
        findings.extend(flag.items().filter_map(|range| judge(flag.name, range, &flag.value_span)));
    }
}

fn judge(setting: &str, text: &str, place: &Span) -> Option<Finding> {
    let (range, address) = (parse_cidr(text)?, parse_ip(text.split('/').next()?)?);
    if address == range.network() {
        return None;
    }
    let host_bits = match address {
        IpAddr::V4(address) => address.to_bits().trailing_zeros(),
        IpAddr::V6(address) => address.to_bits().trailing_zeros(),
    };
    let narrower = IpNet::new(address, range.max_prefix_len().checked_sub(host_bits.try_into().ok()?)?).ok()?;
    // An address such as 10.0.0.1 starts no range that is worth naming.
    let other = if host_bits < 8 { String::new() } else { format!(", or for a range that starts there {narrower}") };
    let finding =
        Finding::warning(RULE.name, span_within(place, text), format!("{setting} is {text}, which is read as {range}"));
    Some(finding.label(format!("it starts at {}", range.network())).help(format!("write {range}{other}")))
}
