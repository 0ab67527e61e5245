use ipnet::IpNet;
use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::{parse_cidrs, parse_ip};
use kubewright_finding::{Finding, Span};

use super::is_link_local;
use crate::{Addon, Evidence, OnNode, POD_SUBNET, Rule, SERVICE_SUBNET, Subject};

pub(super) const RULE: Rule = Rule {
    name: "cluster-network-differs",
    summary: "The kubelet or kube-proxy is given another DNS address, domain or Pod range than the cluster has",
    explanation: "\
CoreDNS gets the tenth address of `serviceSubnet` and serves `dnsDomain`. kubeadm tells the kubelet so, and tells \
kube-proxy `podSubnet`, but only where the user has not written something else. A different value is kept, and Pods \
then cannot resolve names, or kube-proxy masquerades the wrong traffic.

Delete the setting, so that kubeadm fills it in. A link-local address, as NodeLocal DNSCache uses, is not reported.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

const DOMAIN: &str = "networking.dnsDomain";

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(cluster) = &subject.documents.cluster else { return };
    let mut report = |place: Span, message: String, effect: &str, field: &str| {
        let finding = Finding::warning(RULE.name, place, message)
            .label(effect)
            .help(format!("delete it: kubeadm derives it from `{field}`"));
        findings.push(
            subject
                .written(Kind::Cluster, field)
                .iter()
                .fold(finding, |all, other| all.related(other.span(), "the cluster's")),
        );
    };
    let served = &cluster.networking.dns_domain;
    for (setting, domain, place) in kubelet_values(subject, "cluster-domain", "clusterDomain") {
        if !domain.trim_end_matches('.').eq_ignore_ascii_case(served) && !cluster.is_unknown(DOMAIN) {
            report(
                place,
                format!("{setting} is {domain}, but CoreDNS serves {served}"),
                "Pods cannot resolve Services by short name",
                DOMAIN,
            );
        }
    }
    let servers = kubelet_values(subject, "cluster-dns", "clusterDNS");
    let is_fine = |server: &str, dns| parse_ip(server).is_none_or(|address| address == dns || is_link_local(address));
    if let Some((setting, server, place)) = servers.first().filter(|_| !cluster.is_unknown(SERVICE_SUBNET))
        && let Some(dns) = subject.renderer().dns_service_address()
    {
        let is_own_dns = subject.skips(Addon::CoreDns).is_some();
        if !is_own_dns && !servers.iter().any(|(_, server, _)| is_fine(server, dns)) {
            report(
                place.clone(),
                format!("{setting} is {server}, but CoreDNS will be at {dns}"),
                "Pods cannot resolve names",
                SERVICE_SUBNET,
            );
        }
    }
    let pods = subject.subnets(POD_SUBNET);
    if let Some(written) = subject.written(Kind::KubeProxy, "clusterCIDR").filter(|_| !pods.is_empty()) {
        let covers = |ranges: Vec<IpNet>| pods.iter().all(|pod| ranges.iter().any(|range| range.contains(pod)));
        if parse_cidrs(&written.text.replace(' ', "")).is_some_and(|ranges| !covers(ranges)) {
            let message =
                format!("clusterCIDR is {}, but podSubnet is {}", written.text, cluster.networking.pod_subnet);
            report(written.span(), message, "kube-proxy takes Pods' traffic for outside traffic", POD_SUBNET);
        }
    }
}

/// Each value that the kubelet is given by flag or, failing that, by field.
fn kubelet_values<'a>(subject: &'a Subject<'a>, flag: &'a str, field: &'a str) -> Vec<(&'a str, &'a str, Span)> {
    let flags = subject.flags_named(Component::Kubelet, flag);
    let by_flag: Vec<_> =
        flags.flat_map(|given| given.items().map(move |item| (flag, item, given.span_of(item)))).collect();
    let by_field = subject.written(Kind::Kubelet, field).into_iter().chain(subject.written_items(Kind::Kubelet, field));
    if by_flag.is_empty() { by_field.map(|written| (field, written.text, written.span())).collect() } else { by_flag }
}
